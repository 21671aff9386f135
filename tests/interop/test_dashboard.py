"""The dashboard in headless Chromium, which must be on $PATH as `chromium`."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Cluster
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<script>"
PATIENCE_MS = 90_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def blank(browser: Browser, cluster: Cluster) -> Iterator[Page]:
    """A page that must throw nothing, alert nothing, and ask nothing of any other server."""
    page, home = browser.new_page(), cluster.status()["web"]
    page.set_default_timeout(PATIENCE_MS)
    troubles: list[str] = []
    urls: list[str] = []
    page.on("pageerror", lambda error: troubles.append(error.message))
    page.on("console", lambda line: troubles.extend(re.findall(".*Policy.*", line.text)))
    page.on("dialog", lambda box: box.accept() if box.type == "confirm" else troubles.append("!"))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    assert page.locator("body img, body script").count() == 1, "only the logo"
    assert not troubles
    assert all(url.startswith(home) and "delegation" not in url for url in urls)
    assert not page.context.cookies()
    page.close()


@pytest.fixture
def page(blank: Page, cluster: Cluster) -> Page:
    blank.goto(cluster.token("--link"))
    expect(blank.get_by_text("Live datanodes")).to_be_visible()
    assert "token" not in blank.url
    return blank


def follow(page: Page, *names: str) -> None:
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()


def figure(page: Page, label: str) -> Locator:
    return page.locator(".figure").filter(has=page.get_by_text(label, exact=True)).locator("strong")


def streaming(cluster: Cluster, name: str, mapper: str) -> list[str]:
    cluster.put(f"/jobs/{len(name)}/in", b"quick\nslow\n")
    return cluster.command(
        *("streaming", "-D", f"mapreduce.job.name={name}", "-mapper", mapper),
        *("-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"),
        *("-input", f"/jobs/{len(name)}/in", "-output", f"/jobs/{len(name)}/out"),
    )


def test_signing_in_takes_a_live_token(blank: Page, cluster: Cluster) -> None:
    def sign_in(token: str) -> None:
        blank.get_by_label("Token").fill(token)
        blank.get_by_role("button", name="Sign in").click()

    blank.goto(cluster.status()["web"])
    sign_in("wröng")
    expect(blank.get_by_role("alert")).to_contain_text("wrong, expired or revoked")
    token = cluster.token("--user=ann")
    sign_in(token)
    expect(blank.locator("#user")).to_have_text("ann")
    blank.get_by_role("button", name="Sign out").click()
    blank.reload()
    sign_in(token)
    expect(figure(blank, "Live datanodes")).to_have_text("4 of 4")
    cluster.run("token", "revoke", token)
    expect(blank.get_by_role("alert")).to_contain_text("revoked")
    expect(blank.locator("main")).to_be_empty()


def test_names_and_contents_are_browsed_as_text(page: Page, cluster: Cluster) -> None:
    contents = f"<html>{MARKUP}</script>\n".encode() * 20
    cluster.put(f"/site/a #&?%/{MARKUP}.html", contents, "-Ddfs.blocksize=512")
    follow(page, "Files", "site", "a #&?%", f"{MARKUP}.html")
    expect(page.locator("main pre")).to_have_text(contents.decode())
    expect(page.locator(".blocks b")).to_have_text(["3", "3", "3"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert Path(download.value.path()).read_bytes() == contents


def test_a_job_is_watched_until_it_is_killed(page: Page, cluster: Cluster) -> None:
    follow(page, "Jobs")
    with subprocess.Popen(streaming(cluster, "held", "sh -c 'grep quick || sleep 300'")) as job:
        try:
            follow(page, "held")
            expect(figure(page, "Maps")).to_have_text("1 of 2")
            expect(page.locator("h1 .badge")).to_have_text("running")
            page.get_by_role("button", name="Kill").click()
            expect(page.locator("h1 .badge")).to_have_text("killed")
        finally:
            job.terminate()


def test_a_finished_job_shows_its_timeline_and_output(page: Page, cluster: Cluster) -> None:
    subprocess.run(streaming(cluster, "brief", "sh -c 'sleep 1; cat'"), check=True)
    follow(page, "Jobs", "brief")
    expect(page.locator(".counters p", has_text="Map input records")).to_have_text(
        re.compile("s2$")
    )
    box = page.locator("canvas").bounding_box()
    assert box

    def tip_at(x: int, y: int) -> str:
        page.mouse.move(box["x"] + x, box["y"] + y)
        return page.locator(".tip").text_content() or ""

    spots = ((x, y) for x in range(150, int(box["width"]), 60) for y in range(36, 130, 20))
    assert any(re.match(r"map \dsucceeded after", tip_at(x, y)) for x, y in spots)
    follow(page, "/jobs/5/out", "part-00000")
    expect(page.locator("main pre")).to_contain_text("quick")


def test_a_failed_tasks_stderr_is_one_click_away(page: Page, cluster: Cluster) -> None:
    mapper = f"""sh -c 'echo "{MARKUP}" >&2; exit 3'"""
    assert subprocess.run(streaming(cluster, MARKUP, mapper)).returncode
    follow(page, "Jobs", MARKUP)
    expect(page.locator("h1 .badge")).to_have_text("failed")
    page.get_by_role("button", name="stderr").first.click()
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text(MARKUP)


def test_a_killed_datanode_turns_dead_and_its_blocks_heal(
    page: Page, browser: Browser, cluster: Cluster
) -> None:
    cluster.put("/healed/file", bytes(16 << 10), "-Ddfs.blocksize=1024")
    blocks = browser.new_page()
    blocks.goto(cluster.token("--link"))
    follow(blocks, "Files", "healed", "file")
    expect(blocks.locator(".blocks i.blue")).to_have_count(48)

    victim = cluster.status()["datanodes"][0]
    os.kill(victim["pid"], signal.SIGKILL)
    expect(page.get_by_role("row").filter(has_text=victim["address"])).to_contain_text("dead")
    expect(blocks.locator(".blocks s")).to_contain_text(victim["address"])
    expect(blocks.locator(".blocks b")).to_have_text(["3"] * 16)
    expect(page.get_by_role("heading", level=1)).to_have_text("Healthy")
    blocks.close()
    cluster.run("fsck")
