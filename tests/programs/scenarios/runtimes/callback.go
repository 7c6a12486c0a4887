// A thread of C's calls Go, which calls C, in which a signal lands.
package main

// #include <stdlib.h>
// void call_on_thread(void (*routine)(void));
// void raise_deep_in_c(void);
// void callBack(void);
import "C"

import "fmt"

//export callBack
func callBack() {
	C.raise_deep_in_c()
}

func main() {
	C.call_on_thread((*[0]byte)(C.callBack))
	fmt.Println("ok")
	C.exit(0)
}
