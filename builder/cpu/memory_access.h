#pragma once

// Turns a vector access into the cheapest LLVM form that touches only its active lanes.

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace tunerd {

class MemoryAccess {
 public:
  // Lanes in [first, end) are active; both are i64, within [0, lanes].
  MemoryAccess(llvm::IRBuilder<>& builder, llvm::Type* element, llvm::Value* address, int lanes,
               int64_t stride, llvm::Value* first, llvm::Value* end, bool has_mask_registers)
      : b_(&builder),
        element_(element),
        alignment_(element->getPrimitiveSizeInBits() / 8),
        address_(address),
        lanes_(lanes),
        stride_(lanes == 1 ? 1 : stride),
        first_(first),
        end_(end),
        has_mask_registers_(has_mask_registers),
        lacks_mask_(lanes > 1 && alignment_ < 4 && !has_mask_registers) {}

  llvm::Value* load() const {
    if (lanes_ == 1) return load_scalar();
    if (stride_ == 1) return load_run(address_, first_, end_);
    if (stride_ <= longest_dense_stride) return load_and_pick();
    return b_->CreateMaskedGather(vector_type(), addresses(), alignment_, mask(first_, end_), zeros());
  }

  void store(llvm::Value* value) const {
    llvm::Value* active = mask(first_, end_);
    if (none(active)) return;
    if (stride_ > 1) {
      b_->CreateMaskedScatter(value, addresses(), alignment_, active);
    } else if (all(active)) {
      b_->CreateAlignedStore(value, address_, alignment_);
    } else if (lacks_mask_ || is_better_stored_short()) {
      store_without_mask(value);
    } else {
      b_->CreateMaskedStore(lanes_ == 1 ? b_->CreateVectorSplat(1, value) : value, address_, alignment_,
                            active);
    }
  }

 private:
  static constexpr int64_t longest_dense_stride = 4;

  static bool all(llvm::Value* mask) {
    const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
    return known != nullptr && known->isAllOnesValue();
  }
  static bool none(llvm::Value* mask) {
    const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
    return known != nullptr && known->isNullValue();
  }

  llvm::Type* vector_type() const { return llvm::FixedVectorType::get(element_, lanes_); }
  llvm::Value* zeros() const { return llvm::Constant::getNullValue(vector_type()); }

  template <typename Integer>
  llvm::Value* multiples_of(int64_t step) const {
    std::vector<Integer> values(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) values[lane] = lane * step;
    return llvm::ConstantDataVector::get(b_->getContext(), values);
  }

  llvm::Value* addresses() const {
    return b_->CreateGEP(element_, address_, multiples_of<uint64_t>(stride_));
  }

  llvm::Value* mask(llvm::Value* first, llvm::Value* end) const {
    const auto in_every_lane = [&](llvm::Value* bound) {
      return b_->CreateVectorSplat(lanes_, b_->CreateTrunc(bound, b_->getInt32Ty()));
    };
    llvm::Value* lane = multiples_of<uint32_t>(1);
    llvm::Value* from_first = b_->CreateICmpSGE(lane, in_every_lane(first));
    llvm::Value* before_end = b_->CreateICmpSLT(lane, in_every_lane(end));
    return all(from_first) ? before_end : b_->CreateAnd(from_first, before_end);
  }

  llvm::Value* load_scalar() const {
    if (all(mask(first_, end_))) return b_->CreateAlignedLoad(element_, address_, alignment_);
    return b_->CreateExtractElement(load_run(address_, first_, end_), uint64_t{0});
  }

  llvm::Value* load_run(llvm::Value* address, llvm::Value* first, llvm::Value* end) const {
    llvm::Value* active = mask(first, end);
    if (none(active)) return zeros();
    if (all(active)) return b_->CreateAlignedLoad(vector_type(), address, alignment_);
    if (lacks_mask_) return load_without_mask(address, first, end);
    return b_->CreateMaskedLoad(vector_type(), address, alignment_, active, zeros());
  }

  // Without an instruction for it, LLVM moves masked lanes one by one. So a range that is known moves as a
  // shorter vector, and one that is not is first tested for being whole.
  llvm::Value* load_without_mask(llvm::Value* address, llvm::Value* first, llvm::Value* end) const {
    if (!known(first) || !known(end)) {
      llvm::PHINode* loaded = llvm::PHINode::Create(vector_type(), 2);
      const auto yield = [&](llvm::Value* value) { loaded->addIncoming(value, b_->GetInsertBlock()); };
      whole_or_part(
          first, end, [&] { yield(b_->CreateAlignedLoad(vector_type(), address, alignment_)); },
          [&] {
            yield(b_->CreateMaskedLoad(vector_type(), address, alignment_, mask(first, end), zeros()));
          });
      return b_->Insert(loaded);
    }
    const int from = lane_at(first);
    const int count = lane_at(end) - from;
    llvm::Type* shorter = llvm::FixedVectorType::get(element_, count);
    llvm::Value* part =
        b_->CreateAlignedLoad(shorter, b_->CreateConstGEP1_64(element_, address, from), alignment_);
    std::vector<int> picks(lanes_, count);
    for (int lane = 0; lane < count; ++lane) picks[from + lane] = lane;
    return b_->CreateShuffleVector(part, llvm::Constant::getNullValue(shorter), picks);
  }

  void store_without_mask(llvm::Value* value) const {
    if (!known(first_) || !known(end_)) {
      return whole_or_part(
          first_, end_, [&] { b_->CreateAlignedStore(value, address_, alignment_); },
          [&] { b_->CreateMaskedStore(value, address_, alignment_, mask(first_, end_)); });
    }
    const int from = lane_at(first_);
    b_->CreateAlignedStore(
        b_->CreateShuffleVector(value, llvm::createSequentialMask(from, lane_at(end_) - from, 0)),
        b_->CreateConstGEP1_64(element_, address_, from), alignment_);
  }

  static bool known(llvm::Value* bound) { return llvm::isa<llvm::ConstantInt>(bound); }

  // AVX2's masked store is slow on AMD's processors. And LLVM 22 makes a masked store of one lane a scalar
  // one, but of 32 bits even where the lane was cut to 16.
  bool is_better_stored_short() const {
    return known(first_) && known(end_) && (!has_mask_registers_ || lane_at(end_) - lane_at(first_) == 1);
  }

  int lane_at(llvm::Value* known_bound) const {
    return static_cast<int>(
        std::clamp<int64_t>(llvm::cast<llvm::ConstantInt>(known_bound)->getSExtValue(), 0, lanes_));
  }

  void whole_or_part(llvm::Value* first, llvm::Value* end, const std::function<void()>& whole,
                     const std::function<void()>& part) const {
    const auto new_block = [&] {
      return llvm::BasicBlock::Create(b_->getContext(), "", b_->GetInsertBlock()->getParent());
    };
    llvm::BasicBlock* if_whole = new_block();
    llvm::BasicBlock* if_part = new_block();
    llvm::BasicBlock* after = new_block();
    b_->CreateCondBr(b_->CreateAnd(b_->CreateICmpSLE(first, b_->getInt64(0)),
                                   b_->CreateICmpSGE(end, b_->getInt64(lanes_))),
                     if_whole, if_part);
    for (const auto& [block, body] : {std::pair{if_whole, &whole}, {if_part, &part}}) {
      b_->SetInsertPoint(block);
      (*body)();
      b_->CreateBr(after);
    }
    b_->SetInsertPoint(after);
  }

  // Reads all that lies between the first and the last active lane, which is far cheaper than a gather.
  llvm::Value* load_and_pick() const {
    std::vector<llvm::Value*> runs;
    for (int64_t start = 0; start < stride_ * lanes_; start += lanes_) {
      const auto position = [&](llvm::Value* lane, int64_t back) {
        return b_->CreateSub(b_->CreateMul(lane, b_->getInt64(stride_)), b_->getInt64(start + back));
      };
      runs.push_back(load_run(b_->CreateConstGEP1_64(element_, address_, start), position(first_, 0),
                              position(end_, stride_ - 1)));
    }
    return b_->CreateShuffleVector(llvm::concatenateVectors(*b_, runs),
                                   llvm::createStrideMask(0, stride_, lanes_));
  }

  llvm::IRBuilder<>* b_;
  llvm::Type* element_;
  llvm::Align alignment_;
  llvm::Value* address_;
  int lanes_;
  int64_t stride_;
  llvm::Value* first_;
  llvm::Value* end_;
  bool has_mask_registers_;
  bool lacks_mask_;
};

}  // namespace tunerd
