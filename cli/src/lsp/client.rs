//! The editor: what it can do, and how to talk to it.

use crossbeam_channel::Sender;
use gen_lsp_types::{MessageType, ShowMessageParams};
use lsp_server::{ErrorCode, Message, Notification, RequestId, Response};
use serde::Serialize;
use serde_json::Value;

use super::text::Encoding;

pub struct Client {
    sender: Sender<Message>,
    pub encoding: Encoding,
    pub markdown: bool,
    /// It takes code actions that carry an edit, and not only commands.
    pub takes_actions: bool,
    /// It asks the user before it applies an edit that is marked so.
    pub confirms_edits: bool,
    /// It has asked for `playproof/status` notifications.
    pub shows_status: bool,
}

impl Client {
    /// Capabilities are read one by one, so that an oddity in one that we do not use cannot refuse the client.
    pub fn new(sender: Sender<Message>, capabilities: &Value) -> Client {
        let lists = |pointer, word: &str| {
            capabilities.pointer(pointer).and_then(Value::as_array).is_some_and(|list| list.iter().any(|it| it == word))
        };
        let utf8 = lists("/general/positionEncodings", Encoding::Utf8.name());
        Client {
            sender,
            encoding: if utf8 { Encoding::Utf8 } else { Encoding::Utf16 },
            markdown: lists("/textDocument/hover/contentFormat", "markdown"),
            takes_actions: capabilities["textDocument"]["codeAction"]["codeActionLiteralSupport"].is_object(),
            confirms_edits: capabilities["workspace"]["workspaceEdit"]["documentChanges"] == true
                && capabilities["textDocument"]["rename"]["honorsChangeAnnotations"] == true,
            shows_status: capabilities["experimental"]["playproofStatus"] == true,
        }
    }

    pub fn respond(&self, id: RequestId, result: Result<Value, (ErrorCode, String)>) {
        self.send(match result {
            Ok(value) => Response { id, response_result: Ok(value) },
            Err((code, message)) => Response::new_err(id, code as i32, message),
        });
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.send(Notification::new(method.to_owned(), params));
    }

    pub fn warn(&self, message: &str) {
        let params = ShowMessageParams { kind: MessageType::Warning, message: format!("playproof: {message}") };
        self.notify("window/showMessage", params);
    }

    /// A client that has gone is noticed on the reading side.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.sender.send(message.into());
    }
}
