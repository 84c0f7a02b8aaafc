// Package testcloud runs a cloud on loopback for tests, the demo and the
// benchmark: AWS (moto behind a proxy that can inject faults), real PostgreSQL,
// MySQL and MariaDB servers, a Cloudflare API and an SSH host.
//
// Each has two starters. RunX takes a context, which bounds only the start, and
// returns an error; the caller calls Close. StartX takes a test, skips it when a
// tool is missing, and cleans up after it. No server outlives this process.
package testcloud
