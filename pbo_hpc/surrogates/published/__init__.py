"""The surrogates of Kyger et al., with their samplers and Vecchia's approximation."""
