#!/bin/bash
# Grows a string and an array a little at a time.
text=
words=()
for ((i = 0; i < 100000; i++)); do
    text+="$i,"
    words+=("w${i//1/one}")
done
echo "${#text} ${#words[@]}"
