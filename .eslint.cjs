// TypeScript's checker knows the browser's globals, and finds the names that are not defined.
module.exports = [require("@eslint/js").configs.recommended, { rules: { "no-undef": "off" } }];
