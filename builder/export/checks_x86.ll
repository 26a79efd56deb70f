; has.NAME says whether the processor has all that builder/cpu/compile.cpp lets the architecture NAME use.

%Registers = type { i32, i32, i32, i32 }  ; EAX, EBX, ECX, EDX

define internal %Registers @raw.cpuid(i32 %leaf, i32 %subleaf) nounwind {
  %registers = call %Registers asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %subleaf)
  ret %Registers %registers
}

; Zeros for a leaf that the processor lacks, for which it would answer with another.
define internal %Registers @read.cpuid(i32 %leaf, i32 %subleaf) nounwind {
  %range = and i32 %leaf, u0x80000000
  %limits = call %Registers @raw.cpuid(i32 %range, i32 0)
  %last = extractvalue %Registers %limits, 0
  %exists = icmp ule i32 %leaf, %last
  %answer = call %Registers @raw.cpuid(i32 %leaf, i32 %subleaf)
  %registers = select i1 %exists, %Registers %answer, %Registers zeroinitializer
  ret %Registers %registers
}

; Whether the operating system saves these registers when it switches threads.
define internal i1 @system.saves(i32 %states) nounwind {
start:
  %leaf = call %Registers @read.cpuid(i32 1, i32 0)
  %ecx = extractvalue %Registers %leaf, 2
  %can_ask = call i1 @all.bits(i32 %ecx, i32 u0x08000000)  ; OSXSAVE
  br i1 %can_ask, label %ask, label %none
ask:
  %halves = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %enabled = extractvalue { i32, i32 } %halves, 0
  %saves = call i1 @all.bits(i32 %enabled, i32 %states)
  ret i1 %saves
none:
  ret i1 false
}

define internal i1 @has.sse2() nounwind {
  ret i1 true
}

; x86-64-v3
define internal i1 @has.avx2() nounwind {
  %basic = call %Registers @read.cpuid(i32 1, i32 0)
  %basic.ecx = extractvalue %Registers %basic, 2
  ; SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, AVX, F16C
  %basic.all = call i1 @all.bits(i32 %basic.ecx, i32 u0x30d83201)
  %later = call %Registers @read.cpuid(i32 7, i32 0)
  %later.ebx = extractvalue %Registers %later, 1
  %later.all = call i1 @all.bits(i32 %later.ebx, i32 u0x128)  ; BMI1, AVX2, BMI2
  %extended = call %Registers @read.cpuid(i32 u0x80000001, i32 0)
  %extended.ecx = extractvalue %Registers %extended, 2
  %extended.all = call i1 @all.bits(i32 %extended.ecx, i32 u0x21)  ; LAHF, LZCNT
  %saved = call i1 @system.saves(i32 u0x6)  ; XMM, YMM
  %two = and i1 %basic.all, %later.all
  %three = and i1 %two, %extended.all
  %all = and i1 %three, %saved
  ret i1 %all
}

; x86-64-v4
define internal i1 @has.avx512() nounwind {
  %base = call i1 @has.avx2()
  %leaf = call %Registers @read.cpuid(i32 7, i32 0)
  %ebx = extractvalue %Registers %leaf, 1
  %more = call i1 @all.bits(i32 %ebx, i32 u0xd0030000)  ; F, DQ, CD, BW, VL
  %saved = call i1 @system.saves(i32 u0xe0)  ; The masks, and both new parts of ZMM
  %two = and i1 %base, %more
  %all = and i1 %two, %saved
  ret i1 %all
}

define internal i1 @has.avx512vnni() nounwind {
  %base = call i1 @has.avx512()
  %leaf = call %Registers @read.cpuid(i32 7, i32 0)
  %ecx = extractvalue %Registers %leaf, 2
  %more = call i1 @all.bits(i32 %ecx, i32 u0x800)
  %all = and i1 %base, %more
  ret i1 %all
}

define internal i1 @has.avx512bf16() nounwind {
  %base = call i1 @has.avx512vnni()
  %leaf = call %Registers @read.cpuid(i32 7, i32 1)
  %eax = extractvalue %Registers %leaf, 0
  %more = call i1 @all.bits(i32 %eax, i32 u0x20)
  %all = and i1 %base, %more
  ret i1 %all
}

define internal i1 @has.avxvnni() nounwind {
  %base = call i1 @has.avx2()
  %leaf = call %Registers @read.cpuid(i32 7, i32 1)
  %eax = extractvalue %Registers %leaf, 0
  %more = call i1 @all.bits(i32 %eax, i32 u0x10)
  %all = and i1 %base, %more
  ret i1 %all
}
