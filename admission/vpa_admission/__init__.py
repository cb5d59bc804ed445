"""The admission webhook: an AdmissionReview in; a JSON patch or a verdict out."""
