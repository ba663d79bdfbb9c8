// Keeps the allocator, the collector and the scheduler busy, which all switch to the system stack.
package main

import "fmt"

var kept [64][]byte

//go:noinline
func allocate(round int) {
	kept[round%len(kept)] = make([]byte, 40000)
}

//go:noinline
func churn() {
	for round := 0; ; round++ {
		allocate(round)
	}
}

func main() {
	fmt.Println("ready")
	churn()
}
