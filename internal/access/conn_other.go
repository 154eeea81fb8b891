//go:build !linux

package access

import "net"

func quiet(conn *net.TCPConn) (net.Conn, error) { return conn, nil }
