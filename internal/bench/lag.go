package bench

import (
	"encoding/binary"
	"fmt"
	"os"
	"time"

	"speceval/specdecode"
	"speceval/specdecode/stats"
)

const lagProbeEvery = 25 * time.Millisecond

// watchLag measures how long a chunk that has arrived waits to be read while work runs, by sending probes down a
// pipe: they queue for the processor and the network poller just as chunks do.
func watchLag(work func()) ([]specdecode.Warning, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	start, done, lateMS := time.Now(), make(chan struct{}), make(chan stats.Tally)
	go func() {
		defer writer.Close()
		for due := lagProbeEvery; ; due += lagProbeEvery {
			select {
			case <-time.After(due - time.Since(start)):
				_ = binary.Write(writer, binary.LittleEndian, due) // a lost probe is one sample fewer
			case <-done:
				return
			}
		}
	}()
	go func() {
		defer reader.Close()
		late := stats.Tally{}
		for due := time.Duration(0); binary.Read(reader, binary.LittleEndian, &due) == nil; {
			late[int((time.Since(start)-due).Milliseconds())]++
		}
		lateMS <- late
	}()
	work()
	close(done)
	return lagWarnings(<-lateMS), nil
}

// lagWarnings has a limit for p90 and a looser one for p99, since a level's first requests all start at once.
func lagWarnings(lateMS stats.Tally) []specdecode.Warning {
	const mostP90, mostP99 = 10, 50 // ms
	late := lateMS.Distribution(1)
	if late == nil || (late.P90 <= mostP90 && late.P99 <= mostP99) {
		return nil
	}
	return []specdecode.Warning{{Code: specdecode.ClientLag, Message: fmt.Sprintf(
		"speceval itself read late (%.0f ms at p90, %.0f ms at p99), and that is in the timings: "+
			"give it more cores, or lower the load", late.P90, late.P99)}}
}
