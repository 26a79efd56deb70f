#include <kernel_data.grpc.pb.h>

#include <fstream>

#include "base/error.h"
#include "db/kernel_data.h"
#include "tuner/daemon/rpc_services.h"
#include "tuner/trials/own_kernels.h"

namespace tunerd {
namespace {

using grpc::ServerContext;

constexpr int64_t piece_bytes = 4 << 20;

class KernelDataService final : public pb::KernelData::Service {
 public:
  KernelDataService(Reception& reception, const Services& services, BlobStore& blobs)
      : reception_(reception), services_(services), blobs_(blobs) {}

  grpc::Status Lacking(ServerContext* context, const pb::Digests* offered, pb::Digests* lacking) override {
    return reception_.answer(context, {"Lacking", Role::code, Method::brief}, [&] {
      expect_kernels_allowed(services_);
      services_.database.read([&](db::Connection& reader) {
        for (const std::string& digest : offered->sha256()) {
          if (!db::has_kernel_data(reader, digest)) lacking->add_sha256(digest);
        }
      });
    });
  }

  grpc::Status Put(ServerContext* context, grpc::ServerReader<pb::DataPiece>* stream,
                   pb::Empty* /*nothing*/) override {
    return reception_.answer(context, {"Put", Role::code, Method::lasting}, [&] {
      expect_kernels_allowed(services_);
      pb::DataPiece piece;
      if (!stream->Read(&piece) || piece.bytes() < 1) throw InputError("a file must begin with its size");
      const int64_t size = piece.bytes();
      const BlobStore::Room room = blobs_.reserve(static_cast<double>(size), "the file takes");
      BlobReceiver receiver(blobs_.folder());
      int64_t received = 0;
      do {
        received += std::ssize(piece.chunk().data());
        if (received > size) break;
        receiver.add(piece.chunk());
      } while (piece.chunk().digest().empty() && stream->Read(&piece));
      if (received != size) throw InputError("the file does not have the size that it began with");
      store(*receiver.take().at(0), size);
    });
  }

 private:
  void store(const BlobFile& blob, int64_t size) const {
    std::ifstream file(blob.path(), std::ios::binary);
    for (int64_t at = 0; at < size; at += piece_bytes) {
      std::string bytes(std::min(piece_bytes, size - at), '\0');
      if (!file.read(bytes.data(), std::ssize(bytes))) throw BlobError("cannot read back an uploaded file");
      services_.database.write([&](db::Connection& writer) {
        db::add_kernel_data(writer, blob.digest, at / piece_bytes, bytes, at + piece_bytes >= size);
      });
    }
  }

  Reception& reception_;
  const Services services_;
  BlobStore& blobs_;
};

}  // namespace

std::shared_ptr<grpc::Service> make_kernel_data_service(Reception& reception, const Services& services,
                                                        BlobStore& blobs) {
  return std::make_shared<KernelDataService>(reception, services, blobs);
}

}  // namespace tunerd
