//! Lets a Pipes program, and nothing else on the machine, connect to its task.
//!
//! The task listens on loopback. Both sides prove that they know a secret, new for each run, that the program reads from
//! a private file. Nothing about the job is sent before that.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;

use super::protocol::{Down, Sender, Up};
use crate::hadoop::child::{Child, Process};
use crate::hadoop::chunks::parse_stream;

/// How long a connection may hold up the next before it has proved itself.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 64;

pub struct Door {
    listener: TcpListener,
    secret: hmac::Key,
}

impl Door {
    /// Starts listening, and arranges for `child` to know the way in.
    pub fn open(child: &mut Child) -> Result<Self> {
        let (door, secret) = Self::listen()?;
        let path = child.temporary_dir().join("pipes-secret");
        std::fs::File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(secret.as_bytes())?;
        child.set_variable("hadoop.pipes.shared.secret.location", path);
        let port = door.listener.local_addr()?.port().to_string();
        child.set_variable("mapreduce.pipes.command.port", &port);
        child.set_variable("hadoop.pipes.command.port", &port);
        Ok(door)
    }

    fn listen() -> Result<(Self, String)> {
        let (listener, secret) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, random_text());
        Ok((Self { listener, secret: hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret.as_bytes()) }, secret))
    }

    /// The first connection that proves itself.
    pub fn admit(&self, process: &Process) -> Result<TcpStream> {
        while process.runs_until_readable(&self.listener)? {
            let (connection, _) = self.listener.accept()?;
            if self.authenticate(&connection).is_ok() {
                connection.set_nodelay(true)?;
                return Ok(connection);
            }
        }
        bail!("it never connected to the task; a Pipes program must call HadoopPipes::runTask")
    }

    /// Hadoop's library connects again every few seconds to see that the task lives, and exits if it cannot.
    pub fn answer_pings(&self, process: &Process) {
        while process.runs_until_readable(&self.listener).unwrap_or(false) && self.listener.accept().is_ok() {}
    }

    fn authenticate(&self, connection: &TcpStream) -> Result<()> {
        let challenge = random_text();
        let proof = BASE64_STANDARD.encode(hmac::sign(&self.secret, challenge.as_bytes()));
        Sender::new(connection).message(Down::AuthenticationRequest)?.string(&proof).string(challenge).flush()?;
        connection.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        parse_stream(connection, MAX_ANSWER_BYTES, |mut bytes, ended| match Up::take(&mut bytes)? {
            None if !ended => Ok(Some(0)),
            Some(Up::AuthenticationResponse(answer)) => {
                let answer = BASE64_STANDARD.decode(answer)?;
                ensure!(hmac::verify(&self.secret, proof.as_bytes(), &answer).is_ok(), "the answer is wrong");
                Ok(None)
            }
            _ => bail!("the challenge was not answered"),
        })
    }
}

fn random_text() -> String {
    hex::encode(wire::random_bytes::<20>())
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    /// Whether a peer gets in that answers with `answer` of the task's proof.
    fn admitted(answer: impl FnOnce(&hmac::Key, &[u8]) -> Vec<u8> + Send) -> bool {
        let (door, _) = Door::listen().unwrap();
        assert!(door.listener.local_addr().unwrap().ip().is_loopback());
        let mut peer = TcpStream::connect(door.listener.local_addr().unwrap()).unwrap();
        std::thread::scope(|scope| {
            let secret = &door.secret;
            scope.spawn(move || {
                let mut request = [0; 71];
                peer.read_exact(&mut request).unwrap();
                peer.write_all(&answer(secret, &request[2..30])).unwrap();
            });
            door.authenticate(&door.listener.accept().unwrap().0).is_ok()
        })
    }

    #[test]
    fn only_a_peer_that_knows_the_secret_gets_in() {
        let response = |digest: &[u8]| [&[57, 28], digest].concat();
        assert!(admitted(|secret, proof| response(BASE64_STANDARD.encode(hmac::sign(secret, proof)).as_bytes())));
        assert!(!admitted(|_, proof| response(proof)));
        assert!(!admitted(|_, _| b"\x32\x01k\x01v".into()));
        assert!(!admitted(|_, _| Vec::new()));
    }
}
