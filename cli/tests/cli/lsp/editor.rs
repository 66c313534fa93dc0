//! A client for the tests. In a text that names a place, `¦` is the cursor.

use std::{
    collections::BTreeMap,
    fs,
    io::BufReader,
    path::PathBuf,
    process::{Child, ChildStdin, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::project::Project;

/// Turns a hang into a failure. Nothing waits for it to pass.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Editor {
    child: Child,
    input: ChildStdin,
    output: Receiver<Message>,
    root: PathBuf,
    utf8: bool,
    /// Numbers both requests and versions.
    counter: i32,
    texts: BTreeMap<String, String>,
    responses: BTreeMap<String, Result<Value, i32>>,
    pub notifications: Vec<Notification>,
    pub shown: BTreeMap<String, Vec<Value>>,
}

impl Editor {
    pub fn start(project: &Project) -> Editor {
        Editor::start_in(project, "", json!({"textDocument": {"hover": {"contentFormat": ["markdown"]}}}), Value::Null)
    }

    pub fn start_in(project: &Project, folder: &str, capabilities: Value, options: Value) -> Editor {
        let mut child = project.command("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, mut stream) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut stream).unwrap()).try_for_each(|it| sender.send(it))
        });
        let mut editor = Editor {
            child,
            input,
            output,
            root: project.path(folder),
            utf8: false,
            counter: 0,
            texts: BTreeMap::new(),
            responses: BTreeMap::new(),
            notifications: Vec::new(),
            shown: BTreeMap::new(),
        };
        let params = json!({"rootUri": editor.uri(""), "capabilities": capabilities, "initializationOptions": options});
        editor.utf8 = editor.request("initialize", params).unwrap()["capabilities"]["positionEncoding"] == "utf-8";
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.root.join(name).display()).replace(' ', "%20")
    }

    pub fn text(&self, name: &str) -> String {
        self.texts.get(name).cloned().unwrap_or_else(|| fs::read_to_string(self.root.join(name)).unwrap_or_default())
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.to_owned(), params)).write(&mut self.input).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> i32 {
        self.counter += 1;
        Message::from(Request::new(self.counter.into(), method.to_owned(), params)).write(&mut self.input).unwrap();
        self.counter
    }

    /// The result, or the error's code.
    pub fn response(&mut self, id: i32) -> Result<Value, i32> {
        self.wait_until(|editor| editor.responses.contains_key(&id.to_string()));
        self.responses.remove(&id.to_string()).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, i32> {
        let id = self.send(method, params);
        self.response(id)
    }

    pub fn command(&mut self, name: &str, arguments: Value) -> Result<Value, i32> {
        self.request(
            "workspace/executeCommand",
            json!({"command": format!("playproof.{name}"), "arguments": arguments}),
        )
    }

    pub fn wait_until(&mut self, done: impl Fn(&Editor) -> bool) {
        while !done(self) {
            match self.output.recv_timeout(PATIENCE).expect("the server has gone silent") {
                Message::Response(it) => {
                    _ = self.responses.insert(it.id.to_string(), it.response_result.map_err(|it| it.code))
                }
                Message::Notification(notification) => {
                    assert!(!notification.params.to_string().contains("internal error"), "{notification:?}");
                    if let Some(diagnostics) = notification.params["diagnostics"].as_array() {
                        self.shown.insert(self.name(&notification.params["uri"]), diagnostics.clone());
                    }
                    self.notifications.push(notification);
                }
                Message::Request(request) => panic!("{request:?}"),
            }
        }
    }

    pub fn open(&mut self, name: &str) {
        let text = self.text(name);
        let item = json!({"uri": self.uri(name), "languageId": "yaml", "version": 0, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
        self.texts.insert(name.to_owned(), text);
    }

    pub fn close(&mut self, name: &str) {
        self.texts.remove(name);
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(name)}}));
    }

    /// Replaces the first `old`, opening the file if need be. Returns the new version.
    pub fn replace(&mut self, name: &str, old: &str, new: &str) -> i32 {
        let start = self.text(name).find(old).unwrap_or_else(|| panic!("{old:?} is not in {name}"));
        self.splice(name, start..start + old.len(), new)
    }

    pub fn splice(&mut self, name: &str, bytes: std::ops::Range<usize>, new: &str) -> i32 {
        if !self.texts.contains_key(name) {
            self.open(name);
        }
        let range = json!({"start": self.position(name, bytes.start), "end": self.position(name, bytes.end)});
        self.texts.get_mut(name).unwrap().replace_range(bytes, new);
        self.counter += 1;
        let document = json!({"uri": self.uri(name), "version": self.counter});
        let changes = json!([{"range": range, "text": new}]);
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": changes}));
        self.counter
    }

    /// The parameters of a request about the cursor.
    pub fn at(&self, name: &str, marked: &str) -> Value {
        let start =
            self.text(name).find(&marked.replace('¦', "")).unwrap_or_else(|| panic!("{marked:?} is not in {name}"));
        let position = self.position(name, start + marked.find('¦').unwrap());
        json!({"textDocument": {"uri": self.uri(name)}, "position": position})
    }

    pub fn ask(&mut self, feature: &str, name: &str, marked: &str) -> Value {
        self.request(&format!("textDocument/{feature}"), self.at(name, marked)).unwrap()
    }

    /// Once the server has caught up, each finding as `file:line rule underlined-text`.
    pub fn diagnostics(&mut self) -> Vec<String> {
        self.command("status", json!([])).unwrap();
        self.briefs(|it| !is_remark(it))
    }

    /// The other diagnostics, once the server has gone over the whole repository.
    pub fn remarks(&mut self) -> Vec<String> {
        self.request("workspace/symbol", json!({"query": "-"})).unwrap();
        self.briefs(is_remark)
    }

    fn briefs(&self, is_wanted: fn(&Value) -> bool) -> Vec<String> {
        let all = self.shown.iter().flat_map(|(name, diagnostics)| diagnostics.iter().map(move |it| (name, it)));
        let brief = |(name, it): (&String, &Value)| {
            let place = self.place(&json!({"uri": self.uri(name), "range": it["range"]}));
            let (line, text) = place[name.len()..].split_once(' ').unwrap();
            format!("{name}{line} {} {text}", it["code"].as_str().unwrap()).trim_end().to_owned()
        };
        all.filter(|(_, it)| is_wanted(it)).map(brief).collect()
    }

    /// A location as `file:line first-line-of-its-text`.
    pub fn place(&self, location: &Value) -> String {
        let name = self.name(&location["uri"]);
        let text =
            self.text(&name)[self.bytes(&name, &location["range"])].lines().next().unwrap_or_default().to_owned();
        format!("{name}:{} {text}", location["range"]["start"]["line"].as_u64().unwrap() + 1)
    }

    pub fn apply(&mut self, edit: &Value) {
        for (uri, edits) in edit["changes"].as_object().unwrap() {
            let name = self.name(&json!(uri));
            // Each range is in the text as it was.
            for edit in edits.as_array().unwrap().iter().rev() {
                self.splice(&name, self.bytes(&name, &edit["range"]), edit["newText"].as_str().unwrap());
            }
        }
    }

    pub fn exit_status(mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.child.wait().unwrap().code()
    }

    fn name(&self, uri: &Value) -> String {
        let uri = uri.as_str().unwrap();
        uri.strip_prefix(&self.uri("")).unwrap_or_else(|| panic!("{uri} is outside the folder")).replace("%20", " ")
    }

    fn position(&self, name: &str, offset: usize) -> Value {
        let text = self.text(name);
        let line = text[..offset].rsplit('\n').next().unwrap();
        let character = if self.utf8 { line.len() } else { line.encode_utf16().count() };
        json!({"line": text[..offset].matches('\n').count(), "character": character})
    }

    fn bytes(&self, name: &str, range: &Value) -> std::ops::Range<usize> {
        let text = self.text(name);
        let offset = |position: &Value| {
            let lines = text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize);
            let mut offsets = (lines.map(str::len).sum()..=text.len()).filter(|&at| text.is_char_boundary(at));
            offsets.find(|&at| self.position(name, at) == *position).expect("no character is at that position")
        };
        offset(&range["start"])..offset(&range["end"])
    }
}

/// A blind spot, the witness of a file, or the dimming of a definition.
pub fn is_remark(diagnostic: &Value) -> bool {
    diagnostic["code"] == "not-checked" || diagnostic["code"] == "witness" || diagnostic["severity"] == 4
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
