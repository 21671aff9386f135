"""Runs one job in DuckDB on local files. Usage: duckdb_job.py wordcount|sort IN OUT"""

import sys

import duckdb

# No input holds this delimiter, so each line is read whole and written back unchanged.
LINES = (
    "read_csv($source, columns = {'line': 'VARCHAR'}, delim = '\x01', quote = '', escape = '',"
    " header = false, auto_detect = false)"
)
JOBS = {
    "wordcount": (
        f"SELECT word, count(*) FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {LINES})"
        " GROUP BY word",
        "\t",
    ),
    "sort": (f"SELECT line FROM {LINES} ORDER BY line", "\x01"),
}


def main() -> None:
    job, source, target = sys.argv[1:]
    query, delimiter = JOBS[job]
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    duckdb.connect(config=offline).execute(
        f"COPY ({query}) TO $target (FORMAT csv, HEADER false, DELIMITER '{delimiter}', QUOTE '')",
        {"source": source, "target": target},
    )


if __name__ == "__main__":
    main()
