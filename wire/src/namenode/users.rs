//! Users, their groups, and the tokens that act for them.

use serde::{Deserialize, Serialize};

use super::mutation;
use crate::{Timestamp, call};

/// The user that a call acts as: the token's if it carries one, and otherwise the certificate's.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct User {
    pub name: String,
    /// Admins and namenodes pass every permission check.
    pub admin: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct WhoAmI;
call!("user.who_am_i": WhoAmI => User);

/// Sets the groups that a user is in, beside the one named after them. For admins.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SetGroups {
    pub user: String,
    pub groups: Vec<String>,
}
mutation!("user.set_groups": SetGroups => ());

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ListGroups;
call!("user.list_groups": ListGroups => Vec<SetGroups>);

/// Makes a token that the caller chose valid. Only an admin may do so for another user, and a token's
/// bearer may not at all, or it could outlive its own revocation.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Grant {
    /// From [`Token::fingerprint`](crate::Token::fingerprint).
    pub fingerprint: String,
    pub user: User,
    pub expires: Timestamp,
    /// What the token is for, such as a job's id.
    pub label: String,
}
mutation!("token.grant": Grant => ());

/// Ends the caller's tokens that match, or anyone's if the caller is an admin. Replies with their number.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum RevokeTokens {
    Fingerprint(String),
    Label(String),
    User(String),
}
mutation!("token.revoke": RevokeTokens => u64);

/// The caller's tokens, or everyone's for an admin.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ListTokens;
call!("token.list": ListTokens => Vec<Grant>);
