// Finds the words of a shell command that may be paths, as against text that it writes, prints or searches for.
// This is no wall: a word that is misjudged is still only a word of a jailed command.

const HERE_DOCUMENT = /(?<!<)<<(-?)[ \t]*(?:'([^']*)'|"([^"]*)"|\\?([^\s<>|&;()]+))/g;
const TOKEN = /#.*|<<<|&?[<>]+[&|]?|[;&|\n()]|(?:\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"|[^\s;&|()`<>'"\\])+/g;
/** So many of a command's first words, and the last, say what the next one is. */
const TELLING_WORDS = 16;
const PRINTS = /^(?:echo|printf)$/;
const TAKES_PATTERN = /^(?:[ef]?grep|rg|sed|awk)$/;
const SHELL = /^(?:\S*\/)?(?:ba|da|z)?sh$/;

/** The command at its own length, with blanks for its here-documents. @param {string} command */
function withoutHereDocuments(command) {
  /** @type {{ end: string, mayBeIndented: boolean }[]} */
  const open = [];
  return command.replace(/(?<=^|\n)[^\n]*/g, (line) => {
    if (open.length) {
      if ((open[0].mayBeIndented ? line.replace(/^\t+/, "") : line) === open[0].end) open.shift();
      return " ".repeat(line.length);
    }
    for (const [, dash, single, double, bare] of line.matchAll(HERE_DOCUMENT))
      open.push({ end: single ?? double ?? bare, mayBeIndented: dash === "-" });
    return line;
  });
}

/** @param {string[]} before the earlier words of its simple command */
function isText(before) {
  if (before.some((word) => PRINTS.test(word))) return true;
  const program = before.findIndex((word) => TAKES_PATTERN.test(word));
  return program >= 0 && before.slice(program + 1).every((word) => word.startsWith("-") && word !== "--files");
}

/** @param {string} word @param {string[]} before @param {(word: string) => string} change */
function mapArgument(word, before, change) {
  if (isText(before)) return word;
  const isScript = /^-\w*c$/.test(before.at(-1) ?? "") && before.some((each) => SHELL.test(each));
  if (isScript && /^(["'])[^]*\1$/.test(word)) return word[0] + mapPathWords(word.slice(1, -1), change) + word[0];
  return change(word);
}

/**
 * @param {string} command
 * @param {(word: string) => string} change gets each such word with its quotes
 * @returns {string}
 */
export function mapPathWords(command, change) {
  /** @type {string[][]} the words so far of this simple command, and of those that it is within */
  const nested = [[]];
  let [mapped, done, previous] = ["", 0, ""];
  for (const { 0: token, index } of withoutHereDocuments(command).matchAll(TOKEN)) {
    const before = nested[nested.length - 1];
    if (token === "(") nested.push([]);
    else if (token === ")" && nested.length > 1) nested.pop();
    else if (/^[;&|\n)]$/.test(token)) before.length = 0;
    else if (!/^[#&<>]/.test(token)) {
      const word = command.slice(index, index + token.length);
      const isRedirected = /^&?[<>]/.test(previous);
      mapped += command.slice(done, index);
      if (isRedirected) mapped += previous === "<<<" ? word : change(word);
      else mapped += mapArgument(word, before, change);
      if (!isRedirected) before.splice(TELLING_WORDS, 1, token);
      done = index + token.length;
    }
    previous = token;
  }
  return mapped + command.slice(done);
}
