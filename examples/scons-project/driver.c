#include <stdint.h>
#include <string.h>

#include "handler.h"
#include "layout.h"

void install_trap_handler(void *trap_base)
{
	memcpy(trap_base, cwsr_trap_gfx10_hex, sizeof(cwsr_trap_gfx10_hex));
}
