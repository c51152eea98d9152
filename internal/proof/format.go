package proof

// CheckFormat refuses something that a later release stored in a form that this one does not know.
func CheckFormat(what string, stored, known int) error {
	if stored <= known {
		return nil
	}
	return Errorf(Usage, CodeFormatTooNew, "%s has format version %d, and this release of Assay knows only %d: upgrade Assay", what, stored, known)
}
