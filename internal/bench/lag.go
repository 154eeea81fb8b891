package bench

import (
	"fmt"
	"time"

	"speceval/specdecode"
)

const (
	lagProbeEvery = 25 * time.Millisecond
	// tolerableLag is the delay, one time in ten, past which our own process shows in the timings.
	tolerableLag = 10 * time.Millisecond
)

// lagWatch measures how late this process wakes. A chunk that arrives waits about as long to be read.
type lagWatch struct {
	done chan struct{}
	late chan specdecode.Tally
}

func watchLag() lagWatch {
	w := lagWatch{make(chan struct{}), make(chan specdecode.Tally)}
	go func() {
		late := specdecode.Tally{}
		for due := time.Now().Add(lagProbeEvery); ; due = due.Add(lagProbeEvery) {
			select {
			case <-time.After(time.Until(due)):
				late[int(time.Since(due).Milliseconds())]++
			case <-w.done:
				w.late <- late
				return
			}
		}
	}()
	return w
}

func (w lagWatch) stop() []specdecode.Warning {
	close(w.done)
	return lagWarnings(<-w.late)
}

func lagWarnings(lateMS specdecode.Tally) []specdecode.Warning {
	late := lateMS.Distribution(1)
	if late == nil || late.P90 <= float64(tolerableLag.Milliseconds()) {
		return nil
	}
	return []specdecode.Warning{{Code: specdecode.ClientLag, Message: fmt.Sprintf(
		"speceval itself ran %.0f ms late or more a tenth of the time, and that is in the timings: give it a free core, or lower the load", late.P90)}}
}
