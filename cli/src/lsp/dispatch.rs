//! Which handler answers a request.

use lsp_server::ErrorCode;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    actions, commands, completion, hover, navigation, rename,
    requests::{Answer, View},
    symbols,
};

/// It is called again each time that more is known, until it answers.
pub type Handler = Box<dyn Fn(&View) -> Answer<Value>>;

pub fn handler(method: &str, params: Value) -> Result<Handler, (ErrorCode, String)> {
    match method {
        "textDocument/hover" => bind(params, hover::answer),
        "textDocument/definition" => bind(params, navigation::definition),
        "textDocument/references" => bind(params, navigation::references),
        "textDocument/completion" => bind(params, completion::answer),
        "textDocument/codeAction" => bind(params, actions::answer),
        "textDocument/prepareRename" => bind(params, rename::prepare),
        "textDocument/rename" => bind(params, rename::answer),
        "workspace/symbol" => bind(params, symbols::answer),
        "workspace/executeCommand" => bind(params, commands::answer),
        _ => Err((ErrorCode::MethodNotFound, format!("playproof does not serve {method}"))),
    }
}

fn bind<P: DeserializeOwned + 'static, R: Serialize + 'static>(
    params: Value,
    answer: fn(&View, &P) -> Answer<R>,
) -> Result<Handler, (ErrorCode, String)> {
    let params: P = serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    Ok(Box::new(move |view| answer(view, &params).map(|result| serde_json::json!(result))))
}
