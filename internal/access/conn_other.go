//go:build !linux

package access

import "net"

func withRawReads(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
