// A vitest reporter, added to vitest's arguments.
"use strict";
const { given, hide, literal, open, twinCounter } = require("./report.cjs");

const OUTCOMES = { pass: "passed", fail: "failed" };
const script = process.argv[1] || "";
const options = given(process.argv, ["-c", "--config", "-r", "--root", "--dir", "--environment", "--project"]);

module.exports = class Reporter {
  onInit(vitest) {
    this.state = vitest.state;
    this.add = open("vitest");
    hide();
  }

  onCollected(files = []) {
    files.forEach((file) => this.index(file));
  }

  // Titles and twins come from the order in the file, which is the same in every run.
  index(file) {
    this.places = this.places || new Map();
    const twin = twinCounter();
    const walk = (task, titles) => {
      this.places.set(task.id, { file: file.filepath, titles, twin: twin(titles) });
      (task.tasks || []).forEach((child) => walk(child, [...titles, child.name]));
    };
    walk(file, []);
  }

  onTaskUpdate(packs) {
    for (const [id] of packs) {
      const task = this.state.idMap.get(id);
      if (task && task.result && task.result.state in OUTCOMES) this.record(task, true);
    }
  }

  onFinished(files = []) {
    const walk = (task) => {
      this.record(task, false);
      (task.tasks || []).forEach(walk);
    };
    this.onCollected(files);
    files.forEach(walk);
  }

  // vitest 4 calls only this one.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  record(task, provisional) {
    const { state, errors = [] } = task.result || {};
    if (task.tasks && !errors.length) return; // a file or a suite counts only when it fails by itself
    if (!this.places || !this.places.has(task.id)) this.index(task.file || task);
    const { file, titles, twin } = this.places.get(task.id);
    const { name = "Error", message = "", stack = "", stacks = [] } = errors[0] || {};
    const pattern = `^ ?${titles.map(literal).join("( | > )")}${task.tasks ? "" : "$"}`;
    const failure = {
      message: `${name}: ${message}`,
      stack: [...stacks.map((frame) => `${frame.file}:${frame.line}`), stack].join("\n"),
    };
    const argv = [process.execPath, script, "run", ...options, file, ...(titles.length ? ["-t", pattern] : [])];
    this.add(file, titles, OUTCOMES[state] || "skipped", { twin, provisional, argv, ...(state === "fail" && failure) });
  }
};

module.exports.attach = () => {
  const args = process.argv;
  if (!/\/vitest(\.mjs)?$/.test(script) || ["bench", "list", "init"].includes(args[2])) return;
  const reporters = given(args, ["--reporter"]).length ? [__filename] : ["default", __filename];
  args.splice(args.includes("--") ? args.indexOf("--") : args.length, 0, ...reporters.map((r) => `--reporter=${r}`));
};
