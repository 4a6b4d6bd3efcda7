"""Read, write and restore JPEG 2000: JP2 and JPX files, and bare codestreams."""
