// Package reads finds out from access times whether a command has read some files, or listed some folders.
package reads
