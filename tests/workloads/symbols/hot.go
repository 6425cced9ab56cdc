// Spins in step, which is inlined into hot.
package main

var sink uint64

func step(i uint64) {
	sink = sink*31 + i
}

//go:noinline
func hot() {
	for i := uint64(0); i < 100000000; i++ {
		step(i)
	}
}

func main() {
	hot()
}
