// Starts `playproof lsp`, and shows its active run. All analysis is the server's.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { LanguageClient, State } from "vscode-languageclient/node";

interface Selection {
  run: string | null;
  limit: string | null;
  tags: string | null;
  skipTags: string | null;
}

interface Status {
  runs: string[];
  active: string[];
  standInHosts: boolean;
  selection: Selection;
}

// By name rather than by language, which depends on the other extensions that are installed.
const FILES = [
  "**/*.{yml,yaml,j2,jinja,jinja2,ini}",
  "**/{templates,group_vars,host_vars,inventory,inventories}/**",
  "**/{hosts,inventory,ansible.cfg}",
];

const FLAGS = [
  { setting: "limit", flag: "--limit", ours: "playproof.askLimit", servers: "playproof.setLimit" },
  { setting: "tags", flag: "--tags", ours: "playproof.askTags", servers: "playproof.setTags" },
  { setting: "skipTags", flag: "--skip-tags", ours: "playproof.askSkipTags", servers: "playproof.setSkipTags" },
] as const;

let client: LanguageClient | undefined;
let status: Status | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const item = vscode.window.createStatusBarItem("playproof.run", vscode.StatusBarAlignment.Left);
  item.name = "playproof run";
  const restart = async () => {
    await deactivate();
    await start(context, item);
  };
  context.subscriptions.push(
    item,
    vscode.commands.registerCommand("playproof.restart", restart),
    vscode.commands.registerCommand("playproof.pickRun", pickRun),
    ...FLAGS.map((flag) => vscode.commands.registerCommand(flag.ours, () => askFor(flag))),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("playproof.path")) await restart();
    }),
  );
  await start(context, item);
}

export async function deactivate(): Promise<void> {
  if (client?.isRunning()) await client.dispose();
  client = undefined;
}

async function start(context: vscode.ExtensionContext, item: vscode.StatusBarItem): Promise<void> {
  const command = vscode.workspace.getConfiguration("playproof").get("path", "playproof");
  client = new LanguageClient(
    "playproof",
    { command, args: ["lsp"] },
    {
      documentSelector: FILES.map((pattern) => ({ scheme: "file", pattern })),
      initializationOptions: () => context.workspaceState.get<Selection>("selection"),
    },
  );
  client.registerFeature({
    fillClientCapabilities: (capabilities) => {
      capabilities.experimental = { playproofStatus: true };
    },
    initialize: () => undefined,
    getState: () => ({ kind: "static" }),
    clear: () => undefined,
  });
  client.onNotification("playproof/status", async (latest: Status) => {
    const chosen = JSON.stringify(latest.selection) !== JSON.stringify(status?.selection);
    status = latest;
    showRun(item, latest);
    if (chosen) await context.workspaceState.update("selection", latest.selection);
  });
  client.onDidChangeState(({ newState }) => {
    if (newState === State.Stopped) showStopped(item);
    else item.hide();
  });
  try {
    // The client's own message for a missing program names no remedy.
    await promisify(execFile)(command, ["--version"]);
    await client.start();
  } catch {
    showStopped(item);
    void vscode.window.showErrorMessage(`Could not start "${command} lsp". Install playproof, or set playproof.path.`);
  }
}

function showRun(item: vscode.StatusBarItem, { runs, active, standInHosts, selection }: Status): void {
  const flags = FLAGS.flatMap(({ setting, flag }) => (selection[setting] ? [flag, selection[setting]] : []));
  const run = active.length === 1 ? active : [String(active.length), "runs"];
  const words = [...run, ...flags, ...(standInHosts ? ["(no inventory)"] : [])];
  item.text = `$(play) ${withoutIcons(words.join(" "))}`;
  item.tooltip = `playproof analyzes: ${active.join(", ")}`;
  item.command = "playproof.pickRun";
  if (runs.length > 0) item.show();
  else item.hide();
}

function showStopped(item: vscode.StatusBarItem): void {
  item.text = "$(error) playproof";
  item.tooltip = "The server is not running. Click to restart it.";
  item.command = "playproof.restart";
  item.show();
}

async function pickRun(): Promise<void> {
  const runs = (status?.runs ?? []).map((run) => ({ label: withoutIcons(run), run }));
  const choices = [{ label: "All runs", run: null }, ...runs];
  const picked = await vscode.window.showQuickPick(choices, { title: "The run to analyze" });
  if (picked) await vscode.commands.executeCommand("playproof.selectRun", picked.run);
}

async function askFor({ setting, flag, servers }: (typeof FLAGS)[number]): Promise<void> {
  const value = status?.selection[setting] ?? "";
  const typed = await vscode.window.showInputBox({ title: flag, prompt: "Leave it empty for none", value });
  if (typed !== undefined) await vscode.commands.executeCommand(servers, typed);
}

/** A label draws `$(name)` as an icon. */
function withoutIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}
