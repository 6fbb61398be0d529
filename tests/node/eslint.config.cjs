// The recommended rules, for modules that run on Node.
const { configs } = require("@eslint/js");

const names = ["AbortController", "AbortSignal", "TextEncoder", "Buffer", "URL", "clearTimeout", "console", "fetch", "process", "setTimeout"];

module.exports = [
  configs.recommended,
  {
    languageOptions: { globals: Object.fromEntries(names.map((name) => [name, "readonly"])) },
    rules: { eqeqeq: "error", "prefer-const": "error" },
  },
];
