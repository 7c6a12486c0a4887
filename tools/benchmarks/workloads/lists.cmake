# Calls a function that builds and takes apart short lists.
cmake_minimum_required(VERSION 3.10)

function(count_parts result number)
  string(REPLACE "0" ";" parts "a${number}b")
  list(APPEND parts last)
  list(LENGTH parts length)
  set(${result} ${length} PARENT_SCOPE)
endfunction()

set(total 0)
foreach(number RANGE 40000)
  count_parts(length ${number})
  math(EXPR total "${total} + ${length}")
endforeach()
message(STATUS ${total})
