# Past common limits. The last three fit no argument: give them by stdin or in a file.
longer than a file's name: {text: a, repeat: 256}
longer than a path: {text: a/, repeat: 2049}
longer than 16 bits: {text: a, repeat: 65537}
many digits: {text: "9", repeat: 10000}
wide characters: {text: "\U0001F600", repeat: 16385}
deep brackets: {text: "[", repeat: 100000}
a megabyte of words: {text: "a ", repeat: 524288}
a million lines: {text: "\n", repeat: 1000000}
one line of 8 MiB: {text: a, repeat: 8388608}
