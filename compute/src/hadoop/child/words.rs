//! Cuts a Streaming command into words.
//!
//! No shell is involved: spaces part words and quotes group them, and nothing else is special.

use anyhow::{Result, bail};

/// Words that mean something to a shell, and so suggest that the user expected one.
const SHELL_OPERATORS: &[&str] = &["|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1"];

/// The program and its arguments. As in a shell, and unlike Hadoop, a quote does not end a word.
pub fn split(command: &str) -> Result<Vec<String>> {
    let words: Vec<String> = scan(command)?.into_iter().map(|word| word.text).collect();
    if words.first().is_none_or(String::is_empty) {
        bail!("the command {command:?} names no program; use cat to pass records through");
    }
    Ok(words)
}

/// Advice for a command that holds an unquoted shell operator or starts by setting a variable.
pub fn shell_advice(command: &str) -> Option<String> {
    let words = scan(command).ok()?;
    let operator = words.iter().find(|word| !word.quoted && SHELL_OPERATORS.contains(&word.text.as_str()));
    let assignment = words.first().filter(|word| word.text.contains('=') && !word.text.contains('/'));
    let word = &operator.or(assignment)?.text;
    Some(format!("no shell runs the command, so {word:?} is a plain word; to use one, write bash -c \"...\""))
}

#[derive(Default)]
struct Word {
    text: String,
    quoted: bool,
}

fn scan(command: &str) -> Result<Vec<Word>> {
    let mut words = Vec::new();
    let mut word: Option<Word> = None;
    let mut open_quote = None;
    for character in command.chars() {
        match (open_quote, character) {
            (None, ' ') => words.extend(word.take()),
            (None, '\'' | '"') => {
                open_quote = Some(character);
                word.get_or_insert_default().quoted = true;
            }
            (Some(quote), _) if quote == character => open_quote = None,
            _ => word.get_or_insert_default().text.push(character),
        }
    }
    if let Some(quote) = open_quote {
        bail!("the command {command:?} has an unclosed {quote}; a backslash does not escape a quote");
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spaces_and_quotes_are_special() {
        let words = split("awk  -F',' a'b c'd \"\" \"it's\" $HOME a\\tb\tc").unwrap();
        assert_eq!(words, ["awk", "-F,", "ab cd", "", "it's", "$HOME", "a\\tb\tc"]);
    }

    #[test]
    fn an_empty_or_unclosed_command_is_refused() {
        for command in ["", "  ", "''", "awk '{"] {
            assert!(split(command).is_err(), "{command}");
        }
    }

    #[test]
    fn only_unquoted_operators_earn_advice() {
        assert!(shell_advice("cat | sort").is_some());
        assert!(shell_advice("LC_ALL=C sort").is_some());
        assert!(shell_advice("tr '|' ,").is_none());
        assert!(shell_advice("sh -c 'cat | sort'").is_none());
    }
}
