#include "backtrace/fde.h"

#include <dwarf.h>

enum { FORMAT_MASK = 0x0f };

/* One row of the sorted table in .eh_frame_hdr, relative to that header. */
struct table_row {
    int32_t function, fde;
};

static uint64_t read_number(struct reader *bytes, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_uleb128:
        return read_unsigned(bytes);
    case DW_EH_PE_sleb128:
        return (uint64_t)read_signed(bytes);
    case DW_EH_PE_udata2:
        return read_fixed(bytes, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)read_fixed(bytes, 2);
    case DW_EH_PE_udata4:
        return read_fixed(bytes, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_fixed(bytes, 4);
    default:
        return read_fixed(bytes, 8);
    }
}

static struct reader rest_of(struct reader module, uintptr_t address)
{
    bool inside = address >= module.at && address < module.end;
    return (struct reader){ inside ? address : module.end, module.end };
}

static struct reader entry_at(struct reader module, uintptr_t address)
{
    struct reader rest = rest_of(module, address);
    return read_take(&rest, read_fixed(&rest, 4));
}

static const struct table_row *find_row(uintptr_t instruction, uintptr_t header,
                                        struct reader module)
{
    struct reader bytes = rest_of(module, header);
    uint8_t version = read_next(&bytes), pointer_encoding = read_next(&bytes);
    uint8_t count_encoding = read_next(&bytes), row_encoding = read_next(&bytes);
    if (version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    read_number(&bytes, pointer_encoding);
    uint64_t count = read_number(&bytes, count_encoding);
    if (count == 0 || count > (bytes.end - bytes.at) / sizeof(struct table_row))
        return NULL;
    const struct table_row *row = (const struct table_row *)bytes.at;
    for (; count > 1; count -= count / 2)
        if (header + (uintptr_t)row[count / 2].function <= instruction)
            row += count / 2;
    return row;
}

/* Reads what entries share. Gives the encoding of their addresses, and whether they carry data. */
static bool read_cie(struct fde *fde, struct reader cie, uint8_t *encoding, bool *has_data)
{
    if (cie.at == cie.end || read_fixed(&cie, 4) != 0)
        return false;
    read_next(&cie); /* the version */
    struct reader letters = cie;
    while (read_next(&cie)) {
    }
    fde->code_alignment = read_unsigned(&cie);
    fde->data_alignment = read_signed(&cie);
    read_unsigned(&cie); /* the column of the return address, which the ABI fixes */

    uint8_t letter = read_next(&letters);
    *has_data = letter == 'z';
    if (letter && !*has_data)
        return false;
    struct reader data = read_take(&cie, *has_data ? read_unsigned(&cie) : 0);
    while (letter && (letter = read_next(&letters))) {
        if (letter == 'R')
            *encoding = read_next(&data);
        else if (letter == 'P')
            read_number(&data, read_next(&data));
        else if (letter == 'L')
            read_next(&data);
        else if (letter == 'S')
            fde->is_signal_frame = true;
    }
    fde->common_program = cie;
    return true;
}

bool fde_find(struct fde *fde, uintptr_t instruction, uintptr_t header, struct reader module)
{
    const struct table_row *row = find_row(instruction, header, module);
    if (!row)
        return false;
    *fde = (struct fde){ .function = header + (uintptr_t)row->function };
    struct reader entry = entry_at(module, header + (uintptr_t)row->fde);
    uintptr_t cie = entry.at;
    cie -= read_fixed(&entry, 4);
    uint8_t encoding = DW_EH_PE_absptr;
    bool has_data;
    if (!read_cie(fde, entry_at(module, cie), &encoding, &has_data))
        return false;
    read_number(&entry, encoding); /* the function again */
    if (instruction - fde->function >= read_number(&entry, encoding))
        return false;
    if (has_data)
        read_take(&entry, read_unsigned(&entry));
    fde->program = entry;
    return true;
}
