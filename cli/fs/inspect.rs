//! `find`, `stat` and `test`: questions about paths.

use client::Tree;
use client::pattern::NamePattern;
use jiff::tz::TimeZone;
use rustix::fs::Access;
use wire::namenode::FileStatus;

use super::failure::{Outcome, usage};
use super::operands::{Item, Side};
use super::{Options, Shell, format, list, printable};

pub async fn find(shell: &Shell, options: &Options) -> Outcome {
    let paths = options.operands.iter().take_while(|word| !word.starts_with('-')).count();
    let (paths, expression) = options.operands.split_at(paths);
    let (patterns, end) = parse_expression(expression)?;
    let mut print = async |item: Item| {
        if !patterns.iter().all(|pattern| pattern.matches(&item.entry.status.name)) {
            return Ok(());
        }
        if shell.output.is_json() {
            return shell.output.element(&list::as_json(&item.entry));
        }
        shell.output.write(format!("{}{end}", item.show()).as_bytes())
    };
    shell.each(paths, async |root| shell.each_beneath(root, &mut print).await).await
}

/// The patterns that a name must match, and what ends each printed path.
fn parse_expression(words: &[String]) -> Outcome<(Vec<NamePattern>, char)> {
    let (mut patterns, mut end) = (Vec::new(), '\n');
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let mut pattern = |parse: fn(&str) -> wire::Result<NamePattern>| {
            parse(words.next().ok_or_else(|| usage!("{word} needs a pattern"))?).map_err(|error| usage!("{error}"))
        };
        match word.as_str() {
            "-name" => patterns.push(pattern(NamePattern::parse)?),
            "-iname" => patterns.push(pattern(NamePattern::parse_ignoring_case)?),
            "-print0" => end = '\0',
            "-print" | "-a" | "-and" => {}
            _ => return Err(usage!("Unexpected argument {word}; find has -name, -iname, -print and -print0")),
        }
    }
    Ok((patterns, end))
}

pub async fn stat(shell: &Shell, options: &Options) -> Outcome {
    let (template, paths) = match options.first_and_rest() {
        (template, []) if template.contains('%') => return Err(usage!("name a path after the format")),
        (template, paths) if template.contains('%') => (template, paths),
        _ => ("%y", options.operands.as_slice()),
    };
    let print = async |item: Item| {
        let mut status = item.entry.status;
        if shell.output.is_terminal {
            status.name = printable(&status.name).into_owned();
        }
        shell.output.line(format_args!("{}", fill(template, &status)))
    };
    shell.each(paths, print).await
}

fn fill(template: &str, status: &FileStatus) -> String {
    let utc = |time| format::time(time, &TimeZone::UTC, "%Y-%m-%d %H:%M:%S");
    let mut text = String::new();
    let mut letters = template.chars();
    while let Some(letter) = letters.next() {
        if letter != '%' {
            text.push(letter);
            continue;
        }
        text += &match letters.next() {
            Some('a') => format!("{:o}", status.mode),
            Some('A') => format::permissions(status.mode),
            Some('b') => status.length.to_string(),
            Some('F') => String::from(if status.is_directory { "directory" } else { "regular file" }),
            Some('g') => status.group.clone(),
            Some('n') => status.name.clone(),
            Some('o') => status.block_size.to_string(),
            Some('r') => status.replication.to_string(),
            Some('u') => status.owner.clone(),
            Some('x') => utc(status.accessed),
            Some('X') => status.accessed.0.to_string(),
            Some('y') => utc(status.modified),
            Some('Y') => status.modified.0.to_string(),
            other => other.into_iter().collect(),
        };
    }
    text
}

pub async fn test(shell: &Shell, options: &Options) -> Outcome {
    let mut flags = ["-e", "-d", "-f", "-s", "-z", "-r", "-w"].into_iter().filter(|flag| options.has(flag));
    let (Some(flag), None) = (flags.next(), flags.next()) else {
        return Err(usage!("give exactly one of -e, -d, -f, -s, -z, -r and -w"));
    };
    let check = async |item: Item| {
        let passed = match flag {
            "-d" => item.is_directory(),
            "-f" => !item.is_directory(),
            "-s" => item.entry.status.length > 0,
            "-z" => item.entry.status.length == 0,
            "-r" => may(&item, Access::READ_OK).await?,
            "-w" => may(&item, Access::WRITE_OK).await?,
            _ => true,
        };
        if !passed {
            shell.fail_quietly();
        }
        Ok(())
    };
    if !shell.each_match(&options.operands[0], Side::Default, check).await? {
        shell.fail_quietly();
    }
    Ok(())
}

async fn may(item: &Item, access: Access) -> Outcome<bool> {
    match &item.origin.tree {
        Tree::Local => Ok(rustix::fs::access(item.entry.path.as_str(), access).is_ok()),
        Tree::Cluster(client) => match client.check_access(&item.entry.path, access.bits() as u16).await {
            Err(wire::Error::PermissionDenied { .. }) => Ok(false),
            checked => Ok(checked.map(|()| true)?),
        },
    }
}
