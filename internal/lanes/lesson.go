package lanes

import (
	"sync/atomic"
	"time"
)

const lessonHolds = 10 * time.Second

// A Lesson is a reason for a slower way that showed only when a batch had tried a faster one. It holds for a while.
type Lesson struct{ last atomic.Pointer[learned] }

type learned struct {
	at     time.Time
	reason string
}

// Learn starts the lesson anew.
func (l *Lesson) Learn(reason string) { l.last.Store(&learned{time.Now(), reason}) }

// Reason is empty unless the lesson is recent.
func (l *Lesson) Reason() string {
	if last := l.last.Load(); last != nil && time.Since(last.at) < lessonHolds {
		return last.reason
	}
	return ""
}
