//! `sengi cluster invite`, `revoke` and `ca`: an admin's say over who is in the cluster.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use wire::enrolment::{Invite, Invitee, Revoke};
use wire::namenode::{GetCluster, NamenodeReport, RemoveNamenode};
use wire::{Error, Home};

#[derive(clap::Args)]
pub struct InviteArgs {
    #[command(subcommand)]
    invitee: Who,
    /// How long the invitation can be used, such as 90s, 15m or 24h
    #[arg(long, global = true, default_value = "1h", value_name = "TIME")]
    valid_for: jiff::SignedDuration,
}

#[derive(clap::Subcommand)]
enum Who {
    /// Hosts that store blocks and run tasks
    Datanode,
    /// Hosts that hold the namespace
    Namenode,
    /// A user
    User { name: String },
    /// A user who may do anything
    Admin { name: String },
}

pub async fn invite(home: &Home, args: InviteArgs) -> Result<()> {
    let invitee = match args.invitee {
        Who::Datanode => Invitee::Datanode,
        Who::Namenode => Invitee::Namenode,
        Who::User { name } => Invitee::User(name),
        Who::Admin { name } => Invitee::Admin(name),
    };
    let valid_for = Duration::try_from(args.valid_for).context("--valid-for cannot be negative")?;
    let invitation = home.connect()?.call(&Invite { invitee, valid_for }).await?;
    writeln!(io::stdout(), "{invitation}")?;
    let time = args.valid_for;
    Ok(writeln!(io::stderr(), "Pass this to `sengi cluster join` within {time:#}. Anyone who has it can use it.")?)
}

#[derive(clap::Args)]
pub struct RevokeArgs {
    /// A user's name, or a node's id as `sengi cluster status` shows it
    name: String,
    /// Revoke a name that the cluster does not know, such as a user who joined after a restored backup
    #[arg(long)]
    force: bool,
}

pub async fn revoke(home: &Home, RevokeArgs { name, force }: RevokeArgs) -> Result<()> {
    let namenodes = home.connect()?;
    let report = namenodes.call(&GetCluster).await?;
    let revoke = async |name: String, force| namenodes.call(&Revoke { name: name.clone(), force }).await.map(|()| name);
    let namenode = report.namenodes.iter().find(|node| node.id.to_string() == name.trim_start_matches("namenode-"));
    let name = if let Some(&NamenodeReport { id, .. }) = namenode {
        namenodes.call(&RemoveNamenode { id }).await?;
        revoke(format!("namenode-{id}"), true).await?
    } else {
        // A user comes first, since a name may look like the start of a datanode's id.
        let id = crate::admin::find_datanode(home, &report, &name).ok();
        match (
            revoke(name, force && id.is_none()).await,
            report.datanodes.iter().find(|node| Some(node.location.id) == id),
        ) {
            (Err(Error::Invalid(_)), Some(datanode)) => revoke(datanode.name.clone(), false).await?,
            (outcome, _) => outcome?,
        }
    };
    writeln!(io::stderr(), "Revoked the certificates and tokens of {name}, and all open invitations.")?;
    if namenode.is_some() {
        writeln!(io::stderr(), "Its home still holds a key that can make anyone an admin. Erase that directory.")?;
    }
    Ok(())
}

pub fn print_root(home: &Home) -> Result<()> {
    Ok(write!(io::stdout(), "{}", super::any_credentials(home)?.root_pem())?)
}
