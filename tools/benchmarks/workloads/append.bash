#!/bin/bash
# Grows strings and an array a little at a time.
words=()
for ((round = 0; round < 100; round++)); do
    text=
    for ((i = 0; i < 1000; i++)); do
        text+="$i,"
        words+=("w${i//1/one}")
    done
done
echo "${#text} ${#words[@]}"
