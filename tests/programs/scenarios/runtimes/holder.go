package main

// #include <stdlib.h>
// void *make_keepsake(void);
// void waste_memory(void);
// void verify_keepsake(void *memory);
import "C"

import (
	"fmt"
	"sync"
	"time"
)

func main() {
	var holders sync.WaitGroup
	wasted := make(chan bool)
	for i := 0; i < 100; i++ {
		holders.Add(1)
		go func() {
			defer holders.Done()
			memory := C.make_keepsake()
			time.Sleep(time.Millisecond)
			<-wasted
			C.verify_keepsake(memory)
		}()
	}
	C.waste_memory()
	close(wasted)
	holders.Wait()
	fmt.Println("ok")
	// Go ends by a system call of its own, which gives no report.
	C.exit(0)
}
