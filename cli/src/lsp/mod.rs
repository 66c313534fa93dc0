//! `playproof lsp`: a language server on standard input and output. It never knows of the other commands.
//!
//! The message loop in [`server`] owns the database, and never analyzes. It answers a request by looking things up in
//! its [`knowledge`]. A handler that finds something lacking says what it needs, and its request waits while the
//! [`worker`] computes that on a clone of the database.
//!
//! An edit sets an input, which makes salsa unwind whatever the worker is doing. The worker then repeats the
//! runs, each in its own session, prepares hover and completion for the edited file, and last goes over the whole
//! repository for what is unused. When nothing is lacking,
//! every thread is blocked on a channel.

mod actions;
mod client;
mod commands;
mod completion;
mod context;
mod cursor;
mod definitions;
mod diagnostics;
mod dispatch;
mod documents;
mod hover;
mod knowledge;
mod links;
mod navigation;
mod page;
mod rename;
mod repositories;
mod requests;
mod server;
mod symbols;
mod text;
mod uri;
mod watch;
mod witness;
mod worker;

use std::io;

use lsp_server::Connection;
use serde_json::{Value, json};

use crate::{Status, Workspace, status::Failure};
use client::Client;
use server::Server;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Accepted because many clients pass it: there is no other transport
    #[arg(long)]
    pub stdio: bool,
}

/// Serves one client. As the protocol asks, the status is 1 unless the client said `shutdown` before it left.
pub fn run(here: &Workspace) -> Result<Status, Failure> {
    let (connection, threads) = Connection::stdio();
    let (id, params) = connection.initialize_start().map_err(io::Error::other)?;
    let client = Client::new(connection.sender.clone(), &params["capabilities"]);
    client.respond(id, Ok(initialize_result(&client)));
    let orderly = Server::new(client, here.env.clone(), &params)?.serve(&connection.receiver);
    drop(connection);
    // The library's error quotes the message, which may hold a file with secrets.
    threads
        .join()
        .map_err(|error| io::Error::other(format!("the connection to the editor failed: {}", error.kind())))?;
    Ok(if orderly { Status::Passed } else { Status::Failed })
}

fn initialize_result(client: &Client) -> Value {
    const INCREMENTAL: u8 = 2;
    let actions = if client.takes_actions { json!({"codeActionKinds": ["quickfix"]}) } else { false.into() };
    json!({
        "serverInfo": {"name": "playproof", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": client.encoding.name(),
            "textDocumentSync": {"openClose": true, "change": INCREMENTAL, "save": true},
            "hoverProvider": true,
            "definitionProvider": true,
            "referencesProvider": true,
            "renameProvider": {"prepareProvider": true},
            "workspaceSymbolProvider": true,
            "completionProvider": {"triggerCharacters": [".", "'", "\""]},
            "codeActionProvider": actions,
            "executeCommandProvider": {"commands": commands::NAMES},
            "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_fixes_are_offered_only_to_a_client_that_takes_them() {
        let offered = |capabilities: Value| {
            let client = Client::new(crossbeam_channel::unbounded().0, &capabilities);
            initialize_result(&client)["capabilities"]["codeActionProvider"].clone()
        };
        assert_eq!(offered(json!({})), false);
        let takes = json!({"textDocument": {"codeAction": {"codeActionLiteralSupport": {}}}});
        assert_eq!(offered(takes), json!({"codeActionKinds": ["quickfix"]}));
    }
}
