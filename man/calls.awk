# awk -f calls.awk HEADER TEMPLATE: replaces @CALLS@ by each public call, with its comment.
function escaped(text) {
    sub(/^ +/, "", text)
    gsub(/-/, "\\-", text)
    gsub(/`/, "", text)
    return "\\&" text
}

NR != FNR { printf "%s", $0 == "@CALLS@" ? calls : $0 "\n"; next }
/^#define BILGE_CALL/ { public = 1 }
!public { next }
/^(\/| )\*/ { gsub(/^(\/| )\* | \*\/$/, ""); comment = comment escaped($0) "\n"; next }
/^BILGE_INLINE/, /\)$/ {
    sub(/^BILGE_INLINE/, "")
    prototype = prototype escaped($0) (/\)$/ ? ";" : " ")
}
/^\{/ {
    calls = calls ".TP\n\\fB" prototype "\\fR\n" comment
    prototype = comment = ""
}
