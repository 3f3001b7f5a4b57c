// Command mesh gives up as Go programs do.
package main

import "log"

func main() { log.Fatal("no mesh") }
