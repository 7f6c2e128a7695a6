// A jest reporter, added to the settings once jest has read them: --reporters would replace the user's own.
"use strict";
const Module = require("module");
const { given, hide, literal, open, twinCounter } = require("./report.cjs");

const OUTCOMES = { passed: "passed", failed: "failed" };
const command = [process.execPath, ...process.execArgv, process.argv[1]];
const options = given(process.argv, ["-c", "--config", "--rootDir", "--env", "--testEnvironment"]);
if (process.argv[2] === "test") command.push("test"); // react-scripts and its like

module.exports = class Reporter {
  constructor() {
    this.add = open("jest");
    this.early = twinCounter();
    hide();
  }

  // Provisional, since jest.retryTimes can still turn a failure into a pass.
  onTestCaseResult(test, result) {
    if (!(result.invocations > 1)) this.record(test.path, result, this.early, true);
  }

  onTestResult(test, { testResults, testExecError, failureMessage }) {
    const twin = twinCounter();
    for (const result of testResults) this.record(test.path, result, twin, false);
    if (testExecError) {
      const message = testExecError.message || failureMessage || "";
      const stack = `${testExecError.stack}\n${failureMessage}`;
      this.add(test.path, [], "failed", { message, stack, argv: [...command, ...options, "--runTestsByPath", test.path] });
    }
  }

  record(file, result, twin, provisional) {
    const titles = [...result.ancestorTitles, result.title];
    const message = result.failureMessages[0] || "";
    const argv = [...command, ...options, `-t=^${literal(result.fullName)}$`, "--runTestsByPath", file];
    const failure = result.status === "failed" ? { message, stack: message } : {};
    this.add(file, titles, OUTCOMES[result.status] || "skipped", { twin: twin(file, titles), provisional, argv, ...failure });
  }

  getLastError() {}
};

function withReporter(read) {
  const { globalConfig } = read;
  const reporters = [...(globalConfig.reporters || [["default", {}]]), [__filename, {}]];
  return { ...read, globalConfig: Object.freeze({ ...globalConfig, reporters }) };
}

module.exports.attach = () => {
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request !== "jest-config" || !loaded.readConfigs || !process.env.AGENTDESK_REPORTS) return loaded;
    const readConfigs = (...args) => {
      const read = loaded.readConfigs(...args);
      return read.then ? read.then(withReporter) : withReporter(read);
    };
    return { ...loaded, readConfigs };
  };
};
