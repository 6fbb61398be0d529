# What parsers trip over. Those with a NUL fit no argument: give them by stdin or in a file.
empty: ""
blank: " \t "
NUL: {hex: 61 00 62}
UTF-16: {hex: ff fe 61 00}
not UTF-8: {hex: 61 ff fe fd}
half a character: {hex: 61 e2 82}
overlong slash: {hex: 2e 2e c0 af}
lone surrogate: {hex: ed a0 80}
byte order mark: "\uFEFFa"
line ends: "a\r\nb\rc\n"
terminal escapes: "\e]0;title\a\e[2J"
direction override: "a\u202Etxt.sh"
format string: "%s%s%s%s%n"
negative number: "-1"
past 64 bits: "18446744073709551616"
unfinished JSON: '{"a": [1, "b'
repeated key: '{"a": 1, "a": 2}'
markup: "<script>alert(1)</script>]]>"
external entity: '<!DOCTYPE a [<!ENTITY b SYSTEM "file://{{canary.file}}">]><a>&b;</a>'
