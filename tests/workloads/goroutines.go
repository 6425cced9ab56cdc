// Goroutines that move between threads, and whose stacks grow, in the middle of a call.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [128]int
	if depth > 0 {
		room[depth%128] = grow(depth - 1)
	}
	return room[depth%128]
}

//go:noinline
func handle(id int) int {
	sum := 0
	for i := 0; i < 5000000; i++ {
		sum += i % (id + 2)
	}
	time.Sleep(time.Duration(id) * time.Millisecond)
	return 100 + id + grow(200)*sum
}

func main() {
	var group sync.WaitGroup
	for id := 0; id < 20; id++ {
		group.Add(1)
		go func(id int) {
			handle(id)
			group.Done()
		}(id)
	}
	group.Wait()
	fmt.Println("done")
}
