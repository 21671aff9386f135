//! Hadoop's XML files of properties, which `-conf` names and debug scripts are given.
//!
//! Entities and includes are refused, so that a file never makes sengi read another.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use roxmltree::{Document, Node};

use super::old_names;
use crate::runtime::Config;

/// The XML parser recurses once for each level of nesting.
const MAX_DEPTH: usize = 64;

/// The properties of all the files read so far. A later file wins, unless an earlier one said `final`.
#[derive(Default)]
pub struct ConfFiles {
    pub config: Config,
    finals: BTreeSet<String>,
}

impl ConfFiles {
    pub fn read(&mut self, path: &str) -> Result<()> {
        let xml = std::fs::read_to_string(path)
            .map_err(|error| anyhow!("cannot read -conf {path}: {error}; name a local XML file in UTF-8"))?;
        self.parse(&xml).map_err(|error| anyhow!("-conf {path}: {error}"))
    }

    pub fn parse(&mut self, xml: &str) -> Result<()> {
        check_depth(xml)?;
        let document = Document::parse(xml).map_err(|error| match error {
            roxmltree::Error::DtdDetected => anyhow!("DOCTYPE and entities are not supported; write the values out"),
            error => anyhow!("not well-formed XML: {error}"),
        })?;
        let root = document.root_element();
        if !root.has_tag_name("configuration") {
            bail!("the outermost element must be <configuration>");
        }
        for node in document.descendants() {
            match node.tag_name().name() {
                "property" => self.add(node)?,
                "include" => return Err(anyhow!("includes are not supported; give each file its own -conf")),
                _ if node.is_element() && node.parent() == Some(root) && !node.descendants().any(is_property) => {
                    return Err(misspelt(node, "<property>"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, property: Node) -> Result<()> {
        let line = || property.document().text_pos_at(property.range().start).row;
        let name = field(property, "name").ok_or_else(|| anyhow!("the <property> on line {} has no <name>", line()))?;
        let name = old_names::current(name.trim());
        if self.finals.contains(name) {
            return Ok(());
        }
        if let Some(value) = field(property, "value").filter(|value| !value.is_empty()) {
            self.config.set(name, value);
        } else if let Some(unknown) =
            property.children().find(is_unknown).filter(|_| field(property, "value").is_none())
        {
            return Err(misspelt(unknown, "<value>"));
        }
        if field(property, "final").is_some_and(|value| value.trim() == "true") {
            self.finals.insert(name.to_owned());
        }
        Ok(())
    }
}

fn is_property(node: Node) -> bool {
    matches!(node.tag_name().name(), "property" | "include")
}

fn is_unknown(node: &Node) -> bool {
    node.is_element() && !["name", "value", "final", "description", "source", "tag"].contains(&node.tag_name().name())
}

fn misspelt(node: Node, expected: &str) -> anyhow::Error {
    let (name, line) = (node.tag_name().name(), node.document().text_pos_at(node.range().start).row);
    anyhow!("<{name}> on line {line} would be ignored; write {expected}, or remove it")
}

pub fn to_xml(config: &Config) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let property =
        |(name, value)| format!("<property><name>{}</name><value>{}</value></property>\n", escape(name), escape(value));
    format!("<configuration>\n{}</configuration>\n", config.iter().map(property).collect::<String>())
}

/// Hadoop takes each field of a property as a child element or as an attribute.
fn field(property: Node, name: &str) -> Option<String> {
    match property.children().find(|child| child.has_tag_name(name)) {
        Some(child) => Some(child.children().filter(Node::is_text).filter_map(|part| part.text()).collect()),
        None => property.attribute(name).map(str::to_owned),
    }
}

fn check_depth(xml: &str) -> Result<()> {
    let mut depth = 0usize;
    for tag in xml.split('<').skip(1).filter(|tag| !tag.starts_with(['!', '?'])) {
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag.split('>').next().is_some_and(|inside| inside.ends_with('/')) {
            depth += 1;
        }
        if depth > MAX_DEPTH {
            bail!("elements are nested more than {MAX_DEPTH} deep; list each <property> flat");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_property_survives_later_files() {
        let mut files = ConfFiles::default();
        let first =
            "\u{feff}<configuration>\r\n<property name='a' value='1' final='true'/><property name='b' value='1'/>";
        let second =
            "<configuration><property name='a' value='2'/><property><name> b </name><value>&lt;2</value></property>";
        files.parse(&format!("{first}</configuration>")).unwrap();
        files.parse(&format!("{second}</configuration>")).unwrap();
        assert_eq!(files.config, Config::from_iter([("a", "1"), ("b", "<2")]));
    }

    #[test]
    fn a_misspelt_element_is_refused_where_it_would_lose_a_setting() {
        let parse = |inside| ConfFiles::default().parse(&format!("<configuration>{inside}</configuration>"));
        for inside in ["<property><name>a</name><vaule>2</vaule></property>", "<Property name='a' value='2'/>"] {
            assert!(parse(inside).unwrap_err().to_string().contains("would be ignored"));
        }
        for inside in ["<property name='a' value=''><label/></property>", "<group><property name='a'/></group>"] {
            parse(inside).unwrap();
        }
    }

    #[test]
    fn entities_includes_and_deep_nesting_are_refused() {
        let refusal = |xml: &str| ConfFiles::default().parse(xml).unwrap_err().to_string();
        assert!(refusal("<!DOCTYPE c [<!ENTITY e SYSTEM 'other.xml'>]><configuration/>").contains("entities"));
        assert!(
            refusal("<configuration xmlns:xi='x'><xi:include href='other.xml'/></configuration>").contains("-conf")
        );
        assert!(refusal(&"<a>".repeat(100_000)).contains("nested"));
    }
}
