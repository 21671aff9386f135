//! `sengi token`: makes, lists and revokes the tokens that WebHDFS and the dashboard take.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use client::Client;
use jiff::{Span, SpanRelativeTo};
use serde_json::json;
use wire::namenode::{Grant, RevokeTokens, User};
use wire::{Timestamp, Token, private_file};

use crate::fs::printable;
use crate::node::web_url;

const MAX_LIFETIME: Duration = Duration::from_hours(10 * 366 * 24);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    issue: Issue,
}

#[derive(clap::Args)]
struct Issue {
    /// How long the token lasts, such as 15m, 12h or 30d
    #[arg(long, default_value = "24h", value_name = "TIME", value_parser = parse_lifetime)]
    valid_for: Duration,
    /// Act as this user, without an admin's rights. Only an admin may name someone else
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// What the token is for, as `sengi token list` will show it
    #[arg(long, default_value = "web")]
    label: String,
    /// Print a link that signs in to the dashboard
    #[arg(long)]
    link: bool,
    /// Write the token to a file for $HADOOP_TOKEN_FILE_LOCATION
    #[arg(long, value_name = "FILE", conflicts_with = "link")]
    hadoop: Option<PathBuf>,
    /// A further address by which Hadoop will call the cluster
    #[arg(long, value_name = "HOST:PORT", requires = "hadoop")]
    address: Vec<wire::Address>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List your tokens, or everyone's if you are an admin
    List {
        #[arg(long)]
        json: bool,
    },
    /// End tokens at once
    Revoke(Revoke),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Revoke {
    /// A token, or its id as `sengi token list` shows it
    #[arg(allow_hyphen_values = true)]
    token: Option<String>,
    /// All of this user's tokens
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// All tokens with this label
    #[arg(long)]
    label: Option<String>,
}

fn parse_lifetime(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let lifetime = span.ok().and_then(|span| Duration::try_from(span).ok());
    lifetime.filter(|it| !it.is_zero() && *it <= MAX_LIFETIME).ok_or("give a time such as 15m or 30d, up to 3660d")
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::runtime::single(async {
        let client = Client::connect()?;
        match args.command {
            None => issue(&client, args.issue).await?,
            Some(Command::List { json }) => list(&client, json).await?,
            Some(Command::Revoke(which)) => revoke(&client, which).await?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

async fn issue(client: &Client, args: Issue) -> Result<()> {
    let user = match &args.user {
        Some(name) => User { name: name.clone(), admin: false },
        None => client.user().await?.clone(),
    };
    let token = client.issue_token(user.clone(), args.valid_for, &args.label).await?;
    if let Some(path) = &args.hadoop {
        return write_for_hadoop(client, &token, &user, path, &args).await;
    }
    let shown = if args.link { sign_in_link(client, &token).await? } else { token.secret().to_owned() };
    Ok(writeln!(io::stdout(), "{shown}")?)
}

/// The token is in the fragment, which a browser never sends.
async fn sign_in_link(client: &Client, token: &Token) -> Result<String> {
    let leader = client.cluster().await?.namenodes.into_iter().find(|namenode| namenode.leader);
    Ok(format!("{}/#token={}", web_url(&leader.context("no namenode leads; try again")?.address), token.secret()))
}

async fn write_for_hadoop(client: &Client, token: &Token, user: &User, path: &Path, args: &Issue) -> Result<()> {
    let namenodes = client.cluster().await?.namenodes.into_iter().map(|namenode| namenode.address);
    // Hadoop looks a token up by IP address, or by name if it is set to.
    let mut services = BTreeSet::new();
    for address in namenodes.chain(args.address.iter().cloned()) {
        services.extend(address.resolve().await.into_iter().flatten().map(|resolved| resolved.to_string()));
        services.insert(address.to_string());
    }
    let file = web::hadoop_token::file(token, &user.name, Timestamp::now() + args.valid_for, &Vec::from_iter(services));
    Ok(private_file::write(&std::path::absolute(path)?, &file)?)
}

async fn list(client: &Client, json: bool) -> Result<()> {
    let (mut grants, mut out) = (client.tokens().await?, io::stdout().lock());
    grants.retain(|grant| grant.expires > Timestamp::now());
    grants.sort_by_key(|grant| grant.expires);
    if json {
        let describe = |Grant { fingerprint, user, expires, label }| json!({"id": fingerprint, "user": user.name, "admin": user.admin, "expires": expires, "label": label});
        return Ok(writeln!(out, "{}", json!(grants.into_iter().map(describe).collect::<Vec<_>>()))?);
    }
    let width = grants.iter().map(|grant| grant.user.name.chars().count()).fold("USER".len(), usize::max);
    writeln!(out, "{:32}  {:width$}  {:20}  LABEL", "ID", "USER", "EXPIRES")?;
    for Grant { fingerprint, user, expires, label } in grants {
        let expires = jiff::Timestamp::from_second((expires.0 / 1000) as i64).unwrap_or(jiff::Timestamp::MAX);
        writeln!(out, "{:32}  {:width$}  {expires}  {}", printable(&fingerprint), user.name, printable(&label))?;
    }
    Ok(())
}

async fn revoke(client: &Client, Revoke { token, user, label }: Revoke) -> Result<()> {
    let is_id = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let fingerprint = token.map(|text| if is_id(&text) { text } else { Token::from(text).fingerprint() });
    let which = fingerprint.map(RevokeTokens::Fingerprint).or(user.map(RevokeTokens::User));
    let count = client.revoke_tokens(which.or(label.map(RevokeTokens::Label)).context("name a token")?).await?;
    ensure!(count > 0, "no token that you may revoke matches; see `sengi token list`");
    Ok(writeln!(io::stderr(), "Revoked {count} token{}.", if count == 1 { "" } else { "s" })?)
}
