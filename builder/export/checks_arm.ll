; has.NAME says whether the processor has all that builder/cpu/compile.cpp lets the architecture NAME use.

declare i64 @getauxval(i64)

define internal i1 @has.neon() nounwind {
  ret i1 true
}

define internal i1 @has.neondot() nounwind {
  %capabilities = call i64 @getauxval(i64 16)  ; AT_HWCAP
  %low = trunc i64 %capabilities to i32
  %all = call i1 @all.bits(i32 %low, i32 u0x100000)  ; HWCAP_ASIMDDP
  ret i1 %all
}
