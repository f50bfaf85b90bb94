import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", ".seckill/"] },
  js.configs.recommended,
  { files: ["static/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["loadtest/**"], languageOptions: { globals: { __ENV: "readonly", console: "readonly" } } },
];
