(m.kind IS NOT 'interpreted' AND (
     m.name GLOB 'libc.so*' OR m.name GLOB 'libc-*' OR m.name GLOB 'libpthread*'
     OR m.name GLOB 'ld-*' OR m.name GLOB 'libstdc++*' OR m.name GLOB 'libc++*' OR m.name = '[vdso]'
     OR f.file GLOB '/usr/include/*' OR f.file GLOB '*/include/c++/*' OR f.file GLOB '/rustc/*'
     OR f.file GLOB '/usr/lib/go*' OR f.file GLOB '/usr/local/go/*'
     OR f.name GLOB 'std::*' OR f.name GLOB 'runtime.*'
     OR f.name GLOB '__*' OR f.name = '_start'))
