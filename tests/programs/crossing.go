// Threads that block in Go, in C below Go, and in Go below C below Go.
package main

/*
void wait_in_c(void);
void call_back(void);
*/
import "C"

import (
	"fmt"
	"syscall"
)

var arrived = make(chan bool, 3)

//go:noinline
func waitInGo() {
	arrived <- true
	for {
		syscall.Syscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
}

//go:noinline
func plain() {
	waitInGo()
}

//go:noinline
func intoC() {
	arrived <- true
	C.wait_in_c()
}

//export calledBack
func calledBack() {
	waitInGo()
}

//go:noinline
func throughC() {
	C.call_back()
}

func main() {
	go plain()
	go intoC()
	go throughC()
	for i := 0; i < cap(arrived); i++ {
		<-arrived
	}
	fmt.Println("ready")
	select {}
}
