package eval

// A census's work is counted in steps. Drawing an element is one; converting or hashing it counts as an evaluation.
const (
	evaluationSteps = 4
	// freeSteps are what a census may spend before it takes from a pool.
	freeSteps = 1000
	// lengthSteps are enough to find the exact length of a million elements that need no evaluation.
	lengthSteps = 1_100_000
	// poolSteps are enough to make, convert and filter them too.
	poolSteps = lengthSteps * (2 + 3*evaluationSteps)
)

// stepPool bounds how much is drawn in a run that is within the limits. One census holds it
// at a time, so that the first to find a limit spares the others their work.
type stepPool struct {
	// turn is full while a census holds the pool. Unlike a mutex, it serves in order.
	turn  chan struct{}
	spent int
}

func newStepPool() *stepPool { return &stepPool{turn: make(chan struct{}, 1)} }

// budget is the steps of one census.
type budget struct {
	pool           *stepPool
	holds          bool
	spent, allowed int
}

// spend reports whether there were that many steps left.
func (b *budget) spend(steps int) bool {
	if b.spent += steps; b.spent > b.allowed && !b.holds {
		b.pool.turn <- struct{}{}
		b.holds, b.allowed = true, b.allowed+poolSteps-b.pool.spent
	}
	return b.spent <= b.allowed
}

// release gives the pool back. It must come before any wait for a cell, whose block may need the pool.
func (b *budget) release() {
	if b.holds {
		b.pool.spent = poolSteps - (b.allowed - b.spent)
		b.holds, b.allowed = false, b.spent
		<-b.pool.turn
	}
}

// finish gives the pool back, and lets the censuses that wait for it go first:
// planning this block's instances would take the processors from them.
func (b *budget) finish() {
	if b.holds {
		b.release()
		b.spend(1)
		b.release()
	}
}
