#include "auxtrace/queues/aux_queue.h"

namespace ptdecode {

Stream make_stream(const ByteSource& source, const AuxQueue& queue,
                   const std::function<void(const AuxPiece&, Extent&)>& describe) {
  Stream stream(source);
  for (const AuxPiece& piece : queue.pieces) {
    Extent extent{piece.file_offset, piece.size};
    extent.fresh = piece.join != AuxPiece::Join::Continues;
    extent.after_loss = piece.join == AuxPiece::Join::AfterLoss;
    extent.padding_before = piece.padding_before;
    describe(piece, extent);
    stream.append(extent);
  }
  return stream;
}

}  // namespace ptdecode
