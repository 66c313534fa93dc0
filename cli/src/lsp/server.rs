//! The message loop.

use std::{cell::RefCell, collections::BTreeMap, io, path::Path, sync::Arc};

use crossbeam_channel::{Receiver, select_biased};
use gen_lsp_types::{
    DidChangeTextDocumentParams, DidChangeWatchedFilesParams, DidChangeWorkspaceFoldersParams,
    DidCloseTextDocumentParams, DidOpenTextDocumentParams, DidSaveTextDocumentParams, TextDocumentContentChangeEvent,
    Uri,
};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId};
use playproof_graph::{Name, db::Database};
use serde::Deserialize;
use serde_json::{Value, from_value};

use super::{
    client::Client,
    commands,
    context::{Context, Selection},
    diagnostics::Published,
    dispatch::{self, Handler},
    documents::{Document, Documents, Places},
    knowledge::{Found, Knowledge, Need},
    requests::{Unanswered, View},
    text::Text,
    uri,
    watch::Watch,
    worker::{Worker, guarded},
};

const INTERNAL_ERROR: &str = "an internal error occurred; the server's log has the details";

pub struct Server {
    db: Database,
    client: Client,
    env: BTreeMap<String, String>,
    documents: Documents,
    selection: Selection,
    knowledge: Knowledge,
    published: Published,
    waiting: Vec<Waiting>,
    /// The document that the user last touched, which is the one to prepare for.
    focus: Option<Name>,
    worker: Worker<Found>,
    running: Option<Running>,
    /// What the worker panicked over. It is not tried again until something changes.
    failed: Vec<Need>,
    watch: Watch,
    /// Each is shown once, since its cause would raise it again with every keystroke.
    warnings: Vec<String>,
    rename_warning: RefCell<Option<String>>,
    shut_down: bool,
}

struct Waiting {
    id: RequestId,
    /// The document that its positions refer to.
    file: Option<Name>,
    handler: Handler,
}

struct Running {
    need: Need,
    /// Something has changed since it started.
    obsolete: bool,
}

impl Server {
    pub fn new(client: Client, env: BTreeMap<String, String>, initialize: &Value) -> io::Result<Server> {
        let (db, mut documents) = (Database::new(), Documents::default());
        let folders = match initialize["workspaceFolders"].as_array() {
            Some(folders) => folders.iter().map(|folder| &folder["uri"]).collect(),
            None => vec![&initialize["rootUri"]],
        };
        folders.into_iter().filter_map(Value::as_str).for_each(|uri| documents.add_folder(&db, uri));
        let selection = Option::<Selection>::deserialize(&initialize["initializationOptions"])
            .inspect_err(|error| client.warn(&format!("the initialization options are not used: {error}")));
        Ok(Server {
            db,
            client,
            env,
            documents,
            selection: selection.ok().flatten().unwrap_or_default(),
            knowledge: Knowledge::default(),
            published: Published::default(),
            waiting: Vec::new(),
            focus: None,
            worker: Worker::spawn()?,
            running: None,
            failed: Vec::new(),
            watch: Watch::new(),
            warnings: Vec::new(),
            rename_warning: RefCell::default(),
            shut_down: false,
        })
    }

    /// Returns, when the client leaves, whether it had asked for a shutdown.
    pub fn serve(mut self, messages: &Receiver<Message>) -> bool {
        let (results, events) = (self.worker.results.clone(), self.watch.events.clone());
        loop {
            select_biased! {
                recv(messages) -> message => match message {
                    Ok(Message::Notification(Notification { method, .. })) if method == "exit" => return self.shut_down,
                    Ok(Message::Notification(notification)) => self.step(|server| server.notification(notification)),
                    Ok(Message::Request(request)) => self.step(|server| server.request(request)),
                    Ok(Message::Response(_)) => {}
                    Err(_) => return self.shut_down,
                },
                recv(results) -> found => self.step(|server| server.finish(found.ok().flatten())),
                recv(events) -> event => self.step(|server| {
                    event.into_iter().chain(events.try_iter()).flatten().for_each(|event| server.watch.note(event));
                }),
            }
        }
    }

    fn step(&mut self, event: impl FnOnce(&mut Server)) {
        let handled = guarded(|| event(self));
        if handled.and(guarded(|| self.advance())).is_none() {
            self.warn(INTERNAL_ERROR.to_owned());
        }
    }

    fn request(&mut self, Request { id, method, params }: Request) {
        if self.shut_down || method == "initialize" {
            return self.client.respond(id, Err((ErrorCode::InvalidRequest, format!("it is too late for {method}"))));
        }
        if method == "shutdown" {
            self.shut_down = true;
            self.refuse(|_| true, ErrorCode::RequestCanceled, "the server is shutting down");
            return self.client.respond(id, Ok(Value::Null));
        }
        if let ("workspace/executeCommand", Ok(command)) = (&*method, Deserialize::deserialize(&params)) {
            match commands::apply(&mut self.selection, &command) {
                Ok(true) => self.invalidate(None),
                Ok(false) => {}
                Err(message) => return self.client.respond(id, Err((ErrorCode::InvalidParams, message))),
            }
        }
        let file = params["textDocument"]["uri"].as_str().and_then(|uri| self.documents.file(&self.db, &uri.into()));
        self.focus = file.or(self.focus);
        match dispatch::handler(&method, params) {
            Ok(handler) => self.waiting.push(Waiting { id, file, handler }),
            Err(error) => self.client.respond(id, Err(error)),
        }
    }

    fn notification(&mut self, Notification { method, params }: Notification) {
        let handled = match method.as_str() {
            "textDocument/didOpen" => from_value(params).map(|params| self.open(params)),
            "textDocument/didChange" => from_value(params).map(|params| self.change(params)),
            "textDocument/didClose" => from_value(params).map(|params| self.close(params)),
            "textDocument/didSave" => from_value(params)
                .map(|params: DidSaveTextDocumentParams| self.changed_on_disk(&params.text_document.uri)),
            "workspace/didChangeWatchedFiles" => from_value(params).map(|params: DidChangeWatchedFilesParams| {
                params.changes.iter().for_each(|change| self.changed_on_disk(&change.uri));
            }),
            "workspace/didChangeWorkspaceFolders" => from_value(params).map(|params| self.change_folders(params)),
            "$/cancelRequest" => RequestId::deserialize(&params["id"]).map(|id| {
                self.refuse(|waiting| waiting.id == id, ErrorCode::RequestCanceled, "cancelled by the client");
            }),
            _ => Ok(()),
        };
        if handled.is_err() {
            self.warn(format!("the editor sent a malformed {method}"));
        }
    }

    fn open(&mut self, DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams) {
        let Some(file) = self.documents.file(&self.db, &item.uri) else { return };
        let text = Arc::new(Text::new(item.text.into(), self.client.encoding));
        self.documents.open.insert(file, Document { uri: item.uri, version: item.version, text });
        self.published.resend(file);
        self.knowledge.forget_projects();
        self.edited(file);
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) {
        let Some(file) = self.documents.file(&self.db, &params.text_document.text_document_identifier.uri) else {
            return;
        };
        let Some(document) = self.documents.open.get_mut(&file) else { return };
        for change in params.content_changes {
            document.text = Arc::new(match change {
                TextDocumentContentChangeEvent::TextDocumentContentChangePartial(change) => {
                    document.text.replace(change.range, &change.text)
                }
                TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(change) => {
                    Text::new(change.text.into(), self.client.encoding)
                }
            });
        }
        document.version = params.text_document.version;
        self.edited(file);
    }

    fn close(&mut self, params: DidCloseTextDocumentParams) {
        let Some(file) = self.documents.file(&self.db, &params.text_document.uri) else { return };
        self.documents.open.shift_remove(&file);
        self.knowledge.forget_projects();
        self.edited(file);
    }

    fn edited(&mut self, file: Name) {
        self.focus = Some(file);
        self.invalidate(Some(file));
        self.refuse(|waiting| waiting.file == Some(file), ErrorCode::ContentModified, "the document has changed");
        self.show_to_database(file);
    }

    /// Cancels the job in progress.
    fn show_to_database(&mut self, file: Name) {
        let text = self.documents.open.get(&file).map(|document| document.text.as_str().to_owned());
        self.db.set_text(Path::new(file.as_str()), text);
    }

    fn changed_on_disk(&mut self, uri: &Uri) {
        uri::to_path(&uri.0).into_iter().for_each(|path| self.watch.note_path(path));
    }

    fn change_folders(&mut self, DidChangeWorkspaceFoldersParams { event }: DidChangeWorkspaceFoldersParams) {
        event.removed.iter().for_each(|folder| self.documents.remove_folder(&folder.uri.0));
        event.added.iter().for_each(|folder| self.documents.add_folder(&self.db, &folder.uri.0));
        self.knowledge.forget_projects();
        self.invalidate(None);
    }

    fn invalidate(&mut self, edited: Option<Name>) {
        self.knowledge.invalidate(edited);
        self.failed.clear();
        self.running.iter_mut().for_each(|running| running.obsolete = true);
    }

    fn refuse(&mut self, which: impl Fn(&Waiting) -> bool, code: ErrorCode, why: &str) {
        for Waiting { id, .. } in self.waiting.extract_if(.., |waiting| which(waiting)) {
            self.client.respond(id, Err((code, why.to_owned())));
        }
    }

    fn finish(&mut self, found: Option<Found>) {
        let Some(Running { need, obsolete }) = self.running.take() else { return };
        if let Need::Sketch(sketch) = &need {
            self.show_to_database(sketch.place.file);
        }
        if obsolete {
            return;
        }
        let Some(found) = found else {
            self.failed.push(need);
            return self.warn(INTERNAL_ERROR.to_owned());
        };
        self.knowledge.learn(found);
        if let (Need::Analyses | Need::Repositories, Ok(analyses)) = (&need, self.knowledge.analyses()) {
            let repositories = self.knowledge.latest_repositories();
            self.published.update(&self.db, &self.client, &self.documents, analyses, repositories);
            if self.client.shows_status && need == Need::Analyses {
                self.client.notify("playproof/status", commands::status(&self.selection, analyses));
            }
        }
    }

    /// Answers what can be answered, and gives an idle worker the most urgent job.
    fn advance(&mut self) {
        if self.shut_down {
            return;
        }
        // Only between jobs, so that a busy log file in the project cannot cancel every analysis.
        if self.running.is_none() && self.watch.apply(&mut self.db) {
            self.invalidate(None);
        }
        let asked_for = self.answer_waiting();
        if let Some(running) = &mut self.running {
            // Going over the whole repository takes long, so it gives way to a request for anything else.
            let gives_way = running.need == Need::Repositories && asked_for.is_some_and(|need| need != running.need);
            if let (true, false, Some(file)) = (gives_way, running.obsolete, self.focus) {
                running.obsolete = true;
                self.show_to_database(file);
            }
            return;
        }
        let focus = self.focus.filter(|file| self.documents.open.contains_key(file));
        let needs = [
            self.knowledge.analyses().err(),
            asked_for,
            focus.and_then(|file| self.knowledge.survey(file).err()),
            self.knowledge.settled_analyses().err(),
            focus.and_then(|_| self.knowledge.repositories().err()),
        ];
        match needs.into_iter().flatten().find(|need| !self.failed.contains(need)) {
            Some(need) => self.start(need),
            None => self.watch_what_was_read(),
        }
    }

    fn start(&mut self, need: Need) {
        if let Need::Sketch(sketch) = &need {
            self.db.set_text(sketch.place.path(), Some(sketch.text.clone()));
        }
        let places = Places::new(&self.db, &self.documents, self.client.encoding);
        self.worker.start(self.knowledge.job(need.clone(), &self.db, self.context(), |file| places.text(file)));
        self.running = Some(Running { need, obsolete: false });
    }

    /// Returns what the oldest unanswered request lacks.
    fn answer_waiting(&mut self) -> Option<Need> {
        let Server { db, client, documents, selection, knowledge, failed, rename_warning, .. } = &*self;
        let view = View {
            db,
            client,
            documents,
            selection,
            knowledge,
            rename_warning,
            places: Places::new(db, documents, client.encoding),
        };
        let mut lacking = None;
        let answered: Vec<RequestId> = (self.waiting.iter())
            .filter_map(|Waiting { id, handler, .. }| {
                let result = match guarded(|| handler(&view)) {
                    Some(Ok(value)) => Ok(value),
                    Some(Err(Unanswered::Invalid(message))) => Err((ErrorCode::InvalidParams, message)),
                    Some(Err(Unanswered::Refused(message))) => Err((ErrorCode::RequestFailed, message)),
                    Some(Err(Unanswered::Lacks(need))) if !failed.contains(&need) => {
                        lacking.get_or_insert(need);
                        return None;
                    }
                    _ => Err((ErrorCode::InternalError, INTERNAL_ERROR.to_owned())),
                };
                client.respond(id.clone(), result);
                Some(id.clone())
            })
            .collect();
        self.waiting.retain(|waiting| !answered.contains(&waiting.id));
        lacking
    }

    fn watch_what_was_read(&mut self) {
        let projects = self.knowledge.analyses().into_iter().flatten().map(|analysis| &*analysis.workspace.root);
        let roots: Vec<&Path> = self.documents.folders.iter().map(|folder| &*folder.resolved).chain(projects).collect();
        if let Err(error) = self.watch.extend(&self.db, &roots) {
            self.warn(format!("some changes on disk will go unnoticed: {}", notify::Error::new(error.kind)));
        }
        if self.watch.apply(&mut self.db) {
            self.invalidate(None);
            self.advance();
        }
    }

    fn context(&self) -> Context {
        Context {
            env: self.env.clone(),
            folders: self.documents.folders.iter().map(|folder| folder.resolved.clone()).collect(),
            open: self.documents.open.keys().copied().collect(),
            selection: self.selection.clone(),
        }
    }

    fn warn(&mut self, message: String) {
        if !self.warnings.contains(&message) {
            self.client.warn(&message);
            self.warnings.push(message);
        }
    }
}

#[cfg(test)]
mod tests {
    use crossbeam_channel::unbounded;

    use super::*;

    #[test]
    fn a_panic_fails_one_request_and_spares_the_next() {
        let (sender, sent) = unbounded();
        let mut server = Server::new(Client::new(sender, &Value::Null), BTreeMap::new(), &Value::Null).unwrap();
        let handlers: [Handler; 2] = [Box::new(|_| panic!("on purpose")), Box::new(|_| Ok(7.into()))];
        for (id, handler) in (1..).zip(handlers) {
            server.step(|server| server.waiting.push(Waiting { id: id.into(), file: None, handler }));
        }
        let results = sent.try_iter().map(|message| match message {
            Message::Response(response) => response.response_result.map_err(|error| error.code),
            other => panic!("{other:?}"),
        });
        assert_eq!(results.collect::<Vec<_>>(), [Err(ErrorCode::InternalError as i32), Ok(7.into())]);
    }
}
