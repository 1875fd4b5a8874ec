package txn

// SetKeyID records the scope's idempotency key, before its callback runs.
func (s *Scope) SetKeyID(id []byte) { s.keyID = id }

// KeyID returns what SetKeyID was given.
func (s *Scope) KeyID() []byte { return s.keyID }

// Keyed returns s or the nearest scope around it that has an idempotency key, or nil.
func (s *Scope) Keyed() *Scope {
	for s != nil && s.keyID == nil {
		s = s.parent
	}
	return s
}

// ReserveReceipt keeps the user from setting the receipt of the scope's key. It comes before the user's callback.
func (s *Scope) ReserveReceipt() { s.receiptIsReserved = true }

// ReceiptIsReserved reports whether ReserveReceipt was called.
func (s *Scope) ReceiptIsReserved() bool { return s.receiptIsReserved }
