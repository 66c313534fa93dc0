// Drives the packaged extension in a real VS Code, on the README's example. Needs `code-server` and `chromium` on the
// PATH. The server listens on loopback, and the browser may reach nothing else.
//
//   npm run package && npm run drive -- FOLDER [SCREENSHOT]      FOLDER holds playproof

import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Light Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": false,
  "extensions.ignoreRecommendations": true,
};

const [folder, screenshot] = process.argv.slice(2).map((given) => path.resolve(process.env.INIT_CWD ?? "", given));
if (!folder) throw new Error("name the folder that holds playproof");

const scratch = mkdtempSync(path.join(tmpdir(), "playproof-"));
const project = path.join(scratch, "cluster");
const env = {
  ...process.env,
  PASSWORD: randomUUID(),
  EXTENSIONS_GALLERY: "{}",
  XDG_CONFIG_HOME: scratch,
  XDG_DATA_HOME: scratch,
};
cpSync(path.join(import.meta.dirname, "../../../testdata/cluster"), project, { recursive: true });
configure("User", SETTINGS);
configure("Machine", { "playproof.path": path.join(scratch, "not-installed") });
const extensions = ["--extensions-dir", path.join(scratch, "extensions")];
const vsix = path.join(import.meta.dirname, "playproof.vsix");
execFileSync("code-server", [...extensions, "--install-extension", vsix], { env });

const flags = ["--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
// In a group of its own, so that its children end with it.
const server = spawn("code-server", [...extensions, ...flags], { env, detached: true });
server.stderr.pipe(process.stderr);
let browser;
try {
  const address = await addressOf(server);
  browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const page = await browser.newPage({ viewport: { width: 900, height: 520 } });
  page.setDefaultTimeout(60_000);
  await page.request.post(`${address}login`, { form: { password: env.PASSWORD } });
  await page.goto(`${address}?folder=${encodeURIComponent(project)}`);
  await drive(page).catch(async (error) => {
    if (screenshot) await page.screenshot({ path: screenshot });
    throw error;
  });
  console.log("ok");
} finally {
  await browser?.close();
  process.kill(-server.pid);
  await once(server, "exit");
  rmSync(scratch, { recursive: true, maxRetries: 5 });
}

function configure(scope, settings) {
  mkdirSync(path.join(scratch, "code-server", scope), { recursive: true });
  writeFileSync(path.join(scratch, "code-server", scope, "settings.json"), JSON.stringify(settings));
}

async function addressOf(server) {
  for await (const line of createInterface({ input: server.stdout })) {
    const address = /listening on (http:\S+)/.exec(line)?.[1];
    if (address) {
      server.stdout.resume();
      return address;
    }
  }
  throw new Error("code-server did not start");
}

async function drive(page) {
  const expect = async (what, selector, text) => {
    const found = page.locator(selector, { hasText: text }).first();
    await found.waitFor();
    console.log(`${what}:\n${(await found.innerText()).trim()}\n`);
    return found;
  };
  const input = page.locator(".quick-input-box input");
  /** Types into the palette, and takes the entry that has this text. */
  const pick = async (typed, entry) => {
    await page.keyboard.press("F1");
    await input.fill(typed);
    await page.locator(".quick-input-list .monaco-list-row.focused", { hasText: entry }).waitFor();
    await page.keyboard.press("Enter");
  };
  const goTo = (line, column) => pick(`:${line}:${column}`, `line ${line}`);
  const fix = async (title) => {
    // Shortly after a new diagnostic VS Code asks for the fixes by itself, which cancels a request that is under way.
    await page.waitForTimeout(1500);
    await page.keyboard.press("ControlOrMeta+.");
    await expect("quick fix", ".action-widget .monaco-list-row.focused", title);
    await page.keyboard.press("Enter");
    await page.locator(".squiggly-error").waitFor({ state: "detached" });
  };
  const status = '.statusbar-item[id$="playproof.run"]';

  await expect("without the program", ".notification-toast", "Install playproof, or set playproof.path");
  await pick(">Notifications: Clear All Notifications", "Clear All Notifications");
  configure("Machine", { "playproof.path": path.join(folder, "playproof") });

  await pick("join.yaml.j2", "join.yaml.j2");
  await expect("status bar", status, "upgrade.yml");
  await pick(">View: Toggle Primary Side Bar Visibility", "Primary Side Bar");

  await pick(">playproof: Set Limit", "Set Limit");
  await page.locator(".quick-input-title", { hasText: "--limit" }).waitFor();
  await input.fill("testk8-n3");
  await page.keyboard.press("Enter");
  await expect("status bar", status, "upgrade.yml --limit testk8-n3");

  await page.locator(".squiggly-error").waitFor();
  await goTo(6, 50);
  await pick(">Show or Focus Hover", "Show or Focus Hover");
  await expect("diagnostic", ".monaco-hover .marker", "is undefined for testk8-m1, which is outside --limit");
  await expect("hover", ".monaco-hover .markdown-hover", "reading from testk8-m1: undefined");
  if (screenshot) await page.screenshot({ path: screenshot });
  await page.keyboard.press("Escape");

  await fix("testk8-m1");
  await expect("status bar", status, "--limit testk8-n3,testk8-m1");

  // A slip that is never saved, and the edit that mends it.
  await goTo(5, 62);
  await page.keyboard.type("p");
  await page.locator(".squiggly-error").waitFor();
  await fix("api_port");
  await expect("mended line", ".view-line", /\{\{\sapi_port\s\}\}/);

  await page.locator(status).click();
  await expect("choice of runs", ".quick-input-list", "upgrade.yml");
}
