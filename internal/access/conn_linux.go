package access

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// rawReadConn reads with RawSyscall, bypassing the Go scheduler. That is safe because the socket never blocks.
// An ordinary read wakes the runtime's monitor thread whenever the process was idle, and a client
// of many streams is idle between most chunks. Only one goroutine may read at a time.
type rawReadConn struct {
	net.Conn
	socket syscall.RawConn
	try    func(fd uintptr) bool // tryRead, bound once so that a read allocates nothing

	buffer []byte
	n      uintptr
	errno  syscall.Errno
}

func withRawReads(conn *net.TCPConn) (net.Conn, error) {
	socket, err := conn.SyscallConn()
	c := &rawReadConn{Conn: conn, socket: socket}
	c.try = c.tryRead
	return c, err
}

func (c *rawReadConn) tryRead(fd uintptr) (done bool) {
	for c.errno = syscall.EINTR; c.errno == syscall.EINTR; {
		c.n, _, c.errno = syscall.RawSyscall(syscall.SYS_READ, fd,
			uintptr(unsafe.Pointer(&c.buffer[0])), uintptr(len(c.buffer)))
	}
	return c.errno != syscall.EAGAIN
}

func (c *rawReadConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.buffer = p
	err := c.socket.Read(c.try)
	c.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case c.errno != 0:
		return 0, os.NewSyscallError("read", c.errno)
	case c.n == 0:
		return 0, io.EOF
	}
	return int(c.n), nil
}
