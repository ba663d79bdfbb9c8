// main.inlined (inlined) < main.kept < main.main. As a C library, it is entered through exported_entry.
package main

import "C"

import (
	"os"
	"runtime"
	"syscall"
)

func init() {
	runtime.LockOSThread()
}

func inlined() {
	wait()
}

//go:noinline
func kept() {
	inlined()
}

func main() {
	kept()
}

//go:noinline
func wait() {
	const setPtracer = 0x59616d61
	syscall.RawSyscall(syscall.SYS_PRCTL, setPtracer, ^uintptr(0), 0)
	os.Stdout.WriteString("ready\n")
	for {
		syscall.Pause()
	}
}

//export exported_entry
func exported_entry() {
	kept()
}
