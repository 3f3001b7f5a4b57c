package archive

import (
	"cmp"
	"io"
)

// blockWriter fills blocks, has them encoded in parallel and writes them in order.
type blockWriter struct {
	out      io.Writer
	encoders chan *blockEncoder
	filling  *blockJob
	queue    []*blockJob // being encoded, oldest first
	blocks   []block     // written
	written  int64
	err      error
}

type blockJob struct {
	data, buffer, stored []byte
	block                block
	done                 chan struct{}
}

// add returns the block and the offset in it at which data will be.
func (w *blockWriter) add(data []byte) (block, start int) {
	if len(w.filling.data)+len(data) > blockSize {
		w.submit()
	}
	start = len(w.filling.data)
	if w.filling.data == nil {
		w.filling.data = make([]byte, 0, blockSize)
	}
	w.filling.data = append(w.filling.data, data...)
	return len(w.blocks) + len(w.queue), start
}

func (w *blockWriter) submit() {
	job := w.filling
	job.done = make(chan struct{})
	w.queue = append(w.queue, job)
	encoder := <-w.encoders
	go func() {
		if encoder == nil {
			encoder = newBlockEncoder()
		}
		if job.buffer == nil {
			job.buffer = make([]byte, 0, blockSize+pageSize)
		}
		var encoding int
		encoding, job.stored = encoder.encode(job.buffer, job.data)
		job.block = block{encoding: int64(encoding), length: int64(len(job.stored)), size: int64(len(job.data)), crc: checksum(job.stored)}
		w.encoders <- encoder
		close(job.done)
	}()
	if w.filling = (&blockJob{}); len(w.queue) > cap(w.encoders) {
		w.filling = w.writeOldest()
	}
}

// writeOldest returns the job that it wrote, for its buffers.
func (w *blockWriter) writeOldest() *blockJob {
	job := w.queue[0]
	w.queue = w.queue[1:]
	<-job.done
	job.block.offset = w.written
	w.blocks, w.written = append(w.blocks, job.block), w.written+job.block.length
	if w.err == nil {
		_, w.err = w.out.Write(job.stored)
	}
	job.data = job.data[:0]
	return job
}

// close waits for every block. With an error from the caller, it writes no more.
func (w *blockWriter) close(err error) ([]block, error) {
	if w.err = cmp.Or(err, w.err); len(w.filling.data) > 0 && w.err == nil {
		w.submit()
	}
	for len(w.queue) > 0 {
		w.writeOldest()
	}
	return w.blocks, w.err
}
